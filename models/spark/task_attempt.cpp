#include "models/spark/task_attempt.hpp"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "models/runtime/copy_cost.hpp"

namespace faultline::spark {

TaskAttempt::TaskAttempt(const Application& application, TaskDescription launch, Callback on_end)
    : application_(application), launch_(launch), on_end_(std::move(on_end)) {
  start_timer_.schedule_at(launch_.start, [this] { start(); });
}

ResourceUsage TaskAttempt::get_usage() const {
  ResourceUsage usage = usage_;
  if (fetch_) usage.bytes += reads_[next_read_].bytes * fetch_->get_progress();
  if (run_) usage += run_->get_usage();
  return usage;
}

void TaskAttempt::handle_reconnect() {
  if (!started_ && !start_timer_.is_set()) start_timer_.schedule_after(0_s, [this] { start(); });
}

void TaskAttempt::start() {
  started_ = application_.executors.is_connected(launch_.executor);
  if (!started_) return;
  Epoch& epoch = application_.executors[launch_.executor].epoch;
  epoch = std::max(epoch, launch_.epoch);
  fetch_broadcasts();
}

void TaskAttempt::fetch_broadcasts() {
  Bytes bytes;
  for (const task::FragmentInput& input : launch_.graph[launch_.stage].inputs) {
    if (input.exchange == Exchange::broadcast) bytes += launch_.graph.get_input_size(input, launch_.task);
  }
  const std::pair key{launch_.stage, launch_.executor};
  const bool is_first =
      bytes.is_positive() && launch_.broadcasts.try_emplace(key, application_.world, node_, bytes).second;
  if (!bytes.is_positive() || launch_.broadcasts.at(key).has_arrived()) {
    start_run();
    return;
  }
  on_broadcast_ = std::make_shared<Callback>([this, fetched = is_first ? bytes : Bytes{}] {
    usage_.bytes += fetched;
    start_timer_.schedule_after(0_s, [this] { start_run(); });
  });
  launch_.broadcasts.at(key).add_waiter(on_broadcast_);
}

void TaskAttempt::start_run() {
  // The host may have restarted without this process.
  if (!application_.executors.is_alive(launch_.executor)) return;
  run_.emplace(launch_.graph, task::TaskRange{launch_.stage, launch_.task}, node_,
               std::bind_front(&TaskAttempt::add_exchanges, this),
               std::bind_front(&TaskAttempt::handle_run_end, this));
}

Bytes TaskAttempt::add_exchanges(const std::vector<task::FragmentInput>& inputs, bool writes_output,
                                 task::PhasedOperation::Demand& demand) {
  first_read_ = next_read_;
  for (const task::FragmentInput& input : inputs) {
    if (input.exchange == Exchange::broadcast || add_shuffle_read(input, demand)) continue;
    start_timer_.schedule_after(0_s, [this] { finish_attempt({TaskReport::Kind::fetch_failure}); });
    demand.get_input_progress = [] { return 0.0; };
    return {};
  }
  const Bytes output = writes_output ? add_output(demand) : Bytes{};
  if (next_read_ < reads_.size()) {
    const Seconds compute_time = to_core_time(demand.work + demand.copy_work);
    const std::span reads = std::span{reads_}.subspan(first_read_);
    Bytes total;
    for (const ShuffleRead& read : reads) total += read.bytes;
    for (ShuffleRead& read : reads) {
      if (read.bytes.is_positive()) read.spec.compute_time = compute_time * (read.bytes / total);
    }
    demand.get_input_progress = [this] { return get_fetch_progress(); };
    fetch_next_input();
  }
  return output;
}

bool TaskAttempt::add_shuffle_read(const task::FragmentInput& input, task::PhasedOperation::Demand& demand) {
  std::shared_ptr<Locations> locations =
      application_.outputs[launch_.shuffles[input.from]].get_locations(launch_.executor);
  if (!locations) return false;
  const Bytes bytes = launch_.graph.get_input_size(input, launch_.task);
  demand.copy_work += compute_copy_work(application_.config.copy_time, bytes);
  BlockFetch::FetchSpec fetch{launch_.graph.get_dataflow().get_task(input.reader, launch_.task).share,
                              std::nullopt};
  Fraction in_files = locations->share_in_files;
  if (input.exchange == Exchange::forward) {
    fetch.single_source = locations->by_task[launch_.task];
    in_files = fetch.single_source ? 0 : 1;
    if (fetch.single_source && bytes.is_positive())
      fetch.share = bytes / locations->shuffle.get_log()[*fetch.single_source].bytes;
  }
  if (in_files > 0) {
    // Each task reads all its bytes from one of the files, which keeps the simulation cost linear.
    files_.push_back(locations->files[launch_.task % locations->files.size()]);
    add_file_reads(*files_.back(), bytes * in_files, node_, demand.spec.reads);
    if (input.exchange == Exchange::forward) return true;
  }
  reads_.push_back({std::move(locations), fetch, bytes});
  return true;
}

Bytes TaskAttempt::add_output(task::PhasedOperation::Demand& demand) {
  Load& load = demand.spec.load;
  const task::Fragment& stage = launch_.graph[launch_.stage];
  const Bytes output = launch_.graph.get_output_size(launch_.stage, launch_.task);
  const ShuffleService service(application_.world, make_shuffle_options(application_.executors));
  output_location_ = service.locate_output(node_);
  if (stage.is_partitioned) {
    service.add_write(load, node_, output);
    demand.copy_work += compute_copy_work(application_.config.copy_time, output);
  }
  if (stage.is_broadcast) load.add_send({node_}, {}, output);
  return stage.is_result() ? Bytes{} : output;
}

void TaskAttempt::fetch_next_input() {
  const auto on_end = [this](std::optional<ExecutorId> failed) {
    if (failed) {
      finish_attempt({.kind = TaskReport::Kind::fetch_failure, .source = failed});
      return;
    }
    usage_.bytes += reads_[next_read_++].bytes;
    fetch_.reset();
    if (next_read_ < reads_.size()) {
      fetch_next_input();
    } else if (application_.executors.is_alive(launch_.executor)) {
      run_->finish_input();
    }
  };
  ShuffleRead& read = reads_[next_read_];
  fetch_.emplace(application_, launch_.executor, std::move(read.locations), read.spec,
                 launch_.random.derive_stream(next_read_ + 1), on_end);
}

Fraction TaskAttempt::get_fetch_progress() const {
  Bytes arrived;
  Bytes total;
  for (std::size_t index = first_read_; index < reads_.size(); ++index) {
    // An empty input must arrive too.
    const Bytes weight = std::max(reads_[index].bytes, Bytes{1});
    total += weight;
    if (index <= next_read_) arrived += weight * (index < next_read_ ? 1 : fetch_->get_usable_progress());
  }
  return arrived / total;
}

void TaskAttempt::handle_run_end(std::optional<std::string> error) {
  const task::Fragment& stage = launch_.graph[launch_.stage];
  const ShuffleService service(application_.world, make_shuffle_options(application_.executors));
  if (stage.is_partitioned && output_location_ && service.has_lost_disk(*output_location_))
    error = "a task's output was lost with its disk";
  if (error) {
    finish_attempt({.kind = TaskReport::Kind::error, .cause = std::move(*error)});
  } else if (stage.is_result()) {
    finish_attempt({TaskReport::Kind::success, {.file = std::make_shared<File>(run_->take_output())}});
  } else if (stage.is_partitioned) {
    finish_attempt({TaskReport::Kind::success, {launch_.executor, output_location_.value().generation}});
  } else {
    finish_attempt({TaskReport::Kind::success});
  }
}

void TaskAttempt::finish_attempt(TaskReport report) {
  usage_ = get_usage();
  start_timer_.cancel();
  run_.reset();
  fetch_.reset();
  report_ = std::move(report);
  Callback{on_end_}();
}

}  // namespace faultline::spark
