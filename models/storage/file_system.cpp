#include "models/storage/file_system.hpp"

#include <algorithm>
#include <cmath>

#include "models/storage/name_node.hpp"

namespace faultline {
namespace {

/// A large write uses at most this many pipelines, each of which represents many blocks.
constexpr double max_pipelines = 16;

}  // namespace

FileSystem::FileSystem(World& world) : world_(world) {
  if (world.cluster().storage.kind == StorageKind::dfs) name_node_ = std::make_unique<NameNode>(world);
}

FileSystem::~FileSystem() = default;

std::vector<File> FileSystem::create_input(JobId job, StageId stage, std::span<const TaskSize> tasks) {
  const Bytes input = world_.get_workload().jobs[job].stages[stage].input;
  std::vector<File> files(tasks.size());
  if (!input.is_positive()) return files;
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    Random stream = world_.get_random().derive_stream("input", job, stage, task);
    std::vector<NodeId> replicas;
    if (name_node_) replicas = name_node_->get_placement().choose_random_targets(stream);
    files[task] = store_block(input * tasks[task].share, replicas);
  }
  return files;
}

File FileSystem::create_file(NodeId writer, Bytes size, int writer_count) {
  File file(*this);
  const int pipeline_count = count_pipelines(size, writer_count);
  for (int pipeline = 0; pipeline < pipeline_count; ++pipeline) {
    file.append(store_block(
        size / pipeline_count,
        name_node_ ? name_node_->get_placement().choose_pipeline(writer, {}) : std::vector<NodeId>{}));
  }
  return file;
}

// Together, the writers of a data set reach about every node, as its many blocks would.
int FileSystem::count_pipelines(Bytes size, int writer_count) const {
  if (!name_node_) return 1;
  const Cluster& cluster = world_.cluster();
  const double nodes_per_writer = static_cast<double>(cluster.get_node_count()) / writer_count;
  return static_cast<int>(
      std::ceil(std::min({size / rules_.get_block_size(), nodes_per_writer, max_pipelines})));
}

std::vector<NodeId> FileSystem::get_locations(BlockId block) const {
  return name_node_ ? name_node_->get_blocks().get_locations(block) : std::vector<NodeId>{};
}

bool FileSystem::can_read_replica(NodeId reader, NodeId datanode, BlockId block) const {
  return can_connect(reader, datanode) && name_node_->get_blocks().has_replica(datanode, block);
}

bool FileSystem::can_read(const File& file, NodeId reader) const {
  return !name_node_ || std::ranges::all_of(file.blocks_, [&](BlockId block) {
    return std::ranges::any_of(get_locations(block),
                               [&](NodeId node) { return can_read_replica(reader, node, block); });
  });
}

bool FileSystem::is_lost(BlockId block) const {
  return name_node_ && name_node_->get_blocks().is_lost(block);
}

File FileSystem::store_block(Bytes bytes, std::span<const NodeId> replicas) {
  File file(*this);
  if (bytes.is_positive())
    file.add_block(name_node_ ? name_node_->add_block(bytes, replicas) : BlockId{}, bytes);
  return file;
}

void FileSystem::remove_block(BlockId block) {
  if (name_node_) name_node_->remove_block(block);
}

}  // namespace faultline
