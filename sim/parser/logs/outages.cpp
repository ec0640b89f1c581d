#include <algorithm>
#include <map>
#include <set>

#include "sim/parser/logs/log_table.hpp"

namespace faultline::logs {
namespace {

struct Outage {
  const Row* row = nullptr;
  Seconds start;
  std::optional<Seconds> duration;
  RowState state = RowState::failed;
  std::vector<std::string> nodes{};
  int node_count = 1;  ///< including unnamed nodes

  Seconds get_end() const { return start + duration.value_or(0_s); }
};

/// Slurm closes a node's event and opens another whenever its state or reason changes, so contiguous rows are
/// merged into one failure.
std::vector<Outage> merge_consecutive_rows(const LogTable& table, std::vector<Outage> rows) {
  struct DeviceHistory {
    Seconds end = -Seconds::make_unlimited();
    std::optional<std::size_t> failure_index{};
  };
  std::map<std::string, DeviceHistory> histories;
  std::vector<Outage> failures;
  for (Outage& outage : rows) {
    DeviceHistory& history =
        histories[get_node_key(table, *outage.row) + '\n' + get_device_key(table, *outage.row)];
    const Seconds end = outage.get_end();
    const bool is_continuation = !outage.nodes.empty() && outage.start <= history.end + 1_s;
    if (!is_continuation) history = {};
    // A later row implies that an outage with no end time has ended.
    history.end = std::max(history.end, end.is_unlimited() ? outage.start : end);
    if (history.failure_index) {
      Outage& failure = failures[*history.failure_index];
      if (failure.duration) failure.duration = std::max(history.end, end) - failure.start;
    } else if (outage.state == RowState::failed ||
               (outage.state == RowState::failed_unless_drained && !is_continuation)) {
      history.failure_index = failures.size();
      failures.push_back(std::move(outage));
    }
  }
  return failures;
}

/// A node failure ends all jobs on the node at once, so the node is in the intersection of their node lists.
std::vector<Outage> merge_jobs(std::vector<Outage> jobs) {
  constexpr Seconds max_spread{10};
  std::vector<Outage> failures;
  for (Outage& job : jobs) {
    std::ranges::sort(job.nodes);
    const auto try_merge_job = [&](Outage& failure) {
      std::vector<std::string> common_nodes;
      std::ranges::set_intersection(failure.nodes, job.nodes, std::back_inserter(common_nodes));
      if (common_nodes.empty()) return failure.nodes.empty() || job.nodes.empty();
      failure.nodes = std::move(common_nodes);
      return true;
    };
    auto failure = std::ranges::lower_bound(failures, job.start - max_spread, {}, &Outage::start);
    while (failure != failures.end() && !try_merge_job(*failure)) ++failure;
    if (failure == failures.end()) failures.push_back(std::move(job));
  }
  return failures;
}

class OutageCollector {
 public:
  explicit OutageCollector(LogTable& table) : table_(table) {}

  void add_row(Outage outage) {
    first_time_ = std::min(first_time_, outage.start);
    last_time_ = std::max(last_time_, table_.kind == TableKind::intervals ? outage.get_end() : outage.start);
    const Column end_column = table_.columns.end.main;
    if (table_.kind == TableKind::slurm_events && end_column && outage.row->get_cell(*end_column).empty())
      outage.duration = Seconds::make_unlimited();
    const bool is_relevant = outage.state != RowState::up && outage.state != RowState::irrelevant;
    if (!is_relevant && !seen_node_cells_.insert(get_node_key(table_, *outage.row)).second) return;
    outage.nodes = read_node_keys(table_, *outage.row);
    const auto named_count = static_cast<int>(outage.nodes.size());
    outage.node_count = is_relevant ? read_node_count(table_, *outage.row, named_count) : named_count;
    total_node_count_ += static_cast<std::size_t>(outage.node_count);
    check_total_node_count(table_.sheet, total_node_count_);
    monitored_nodes_.insert(outage.nodes.begin(), outage.nodes.end());
    if (is_relevant && outage.node_count > 0) outages_.push_back(std::move(outage));
  }

  FailureLog make_log() {
    std::ranges::stable_sort(outages_, {}, &Outage::start);
    merge_rows();
    FailureLog log;
    std::map<std::string, int> servers;
    for (Outage& outage : outages_) {
      if (table_.kind == TableKind::slurm_jobs) {
        outage.node_count = 1;
        if (outage.nodes.size() > 1) outage.nodes.clear();
      }
      log.max_node_count = std::max(log.max_node_count, outage.node_count);
      for (const std::string& node : outage.nodes) {
        const int server = servers.emplace(node, static_cast<int>(servers.size())).first->second;
        log.failures.push_back({outage.start - first_time_, server, outage.duration});
      }
      for (auto index = std::ssize(outage.nodes); index < outage.node_count; ++index)
        log.failures.push_back({outage.start - first_time_, std::nullopt, outage.duration});
    }
    if (outages_.empty()) return log;
    log.server_count = static_cast<int>(monitored_nodes_.size());
    log.span = log.period = last_time_ - first_time_;
    if (table_.kind != TableKind::intervals) {
      const Seconds failure_span = outages_.back().start - outages_.front().start;
      const double gap_count = std::max(1.0, static_cast<double>(outages_.size() - 1));
      log.period = std::max(log.span, failure_span + failure_span / gap_count);
    }
    const auto unknown_count = std::ranges::count(outages_, std::optional<Seconds>{}, &Outage::duration);
    if (unknown_count > 0 && unknown_count < std::ssize(outages_))
      table_.add_warning("rows with no repair time: {}", unknown_count);
    return log;
  }

 private:
  void merge_rows() {
    const auto is_failure = [](const Outage& outage) { return outage.state != RowState::out_of_service; };
    if (table_.options.repeats == DuplicatePolicy::each || table_.kind == TableKind::outages) {
      std::erase_if(outages_, std::not_fn(is_failure));
      return;
    }
    const auto row_count = std::ranges::count_if(outages_, is_failure);
    outages_ = table_.kind == TableKind::slurm_jobs ? merge_jobs(std::move(outages_))
                                                    : merge_consecutive_rows(table_, std::move(outages_));
    if (row_count == std::ssize(outages_)) return;
    table_.add_warning("rows merged into an earlier outage: {}", row_count - std::ssize(outages_));
  }

  LogTable& table_;
  std::vector<Outage> outages_;
  // Rows that are not failures still contribute to the monitored nodes and the observation period.
  std::set<std::string> monitored_nodes_;
  std::set<std::string> seen_node_cells_;
  Seconds first_time_ = Seconds::make_unlimited();
  Seconds last_time_ = -Seconds::make_unlimited();
  std::size_t total_node_count_ = 0;
};

}  // namespace

FailureLog collect_outages(LogTable& table, const std::vector<bool>& is_counted) {
  OutageCollector collector{table};
  for (std::size_t row = 0; row < is_counted.size(); ++row) {
    if (is_counted[row])
      collector.add_row({&table.sheet.rows[row], table.starts[row], table.durations[row], table.states[row]});
  }
  return collector.make_log();
}

}  // namespace faultline::logs
