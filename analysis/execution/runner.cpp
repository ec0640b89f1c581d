#include "analysis/execution/runner.hpp"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <format>
#include <system_error>
#include <utility>

#include "analysis/execution/serialization.hpp"
#include "analysis/execution/worker.hpp"
#include "sim/core/text.hpp"

namespace faultline {

// A killed worker would not reap its child, which would leave an orphan and uncounted CPU time.
WorkerPool::~WorkerPool() {
  for (const Worker& worker : idle_workers_) {
    if (worker.process) worker.process->close_and_wait();
  }
}

void WorkerPool::Worker::receive_signature(EngineCatalog catalog) {
  const std::string actual = process->receive_message();
  const std::string expected = make_worker_signature(catalog);
  const std::vector<std::string_view> actual_lines = split_text(actual, '\n');
  for (const std::string_view line : split_text(expected, '\n')) {
    if (std::ranges::contains(actual_lines, line)) continue;
    throw WorkerError{std::format("the worker program ({}) does not match this program's {}",
                                  actual_lines.front(), line.substr(0, line.find(':')))};
  }
  is_ready = true;
}

void WorkerPool::Worker::send_request(const RunRequest& request,
                                      std::optional<FaultSelection> recorded_faults) {
  WorkerRequest message{{}, request.strategy, request.run, recorded_faults};
  if (std::exchange(scenario, request.scenario) != request.scenario) {
    if (cluster && *cluster != scenario->cluster) process->send_message("");
    cluster = scenario->cluster;
    message.scenario = encode_message(*scenario);
  }
  process->send_message(encode_message(message));
}

std::expected<std::string, RunError> WorkerPool::Worker::receive_reply() {
  try {
    return process->receive_message();
  } catch (const ChildError& error) {
    *this = {};
    return std::unexpected{RunError{error.what()}};
  }
}

std::vector<WorkerPool::Worker*> WorkerPool::wait_for_messages(std::span<Worker> workers,
                                                               const std::stop_token& stop_token) {
  constexpr int stop_check_ms = 20;
  std::vector<pollfd> channels;
  for (const Worker& worker : workers)  // poll() ignores a negative descriptor
    channels.push_back({worker.request_index ? worker.process->get_descriptor() : -1, POLLIN, 0});
  for (int ready_count = 0; ready_count <= 0;) {
    if (stop_token.stop_requested()) throw CancelledError{};
    ready_count = poll(channels.data(), channels.size(), stop_token.stop_possible() ? stop_check_ms : -1);
    if (ready_count < 0 && errno != EINTR)
      throw std::system_error{errno, std::generic_category(), "cannot wait for the workers"};
  }
  std::vector<Worker*> ready_workers;
  for (std::size_t index = 0; index < workers.size(); ++index) {
    if (channels[index].revents != 0) ready_workers.push_back(&workers[index]);
  }
  return ready_workers;
}

void WorkerPool::dispatch_requests(std::span<const RunRequest> requests,
                                   std::optional<FaultSelection> recorded_faults, const ReplySink& sink) try {
  if (options_.stop_token.stop_requested()) throw CancelledError{};
  std::vector<Worker> workers = std::exchange(idle_workers_, {});  // so that an exception kills them
  workers.resize(std::max(workers.size(), std::min<std::size_t>(options_.jobs, requests.size())));
  std::size_t next_request = 0;
  const auto assign_next_request = [&](Worker& worker) {
    worker.request_index.reset();
    if (next_request == requests.size()) return;
    worker.request_index = next_request++;
    if (!worker.process) worker.process = options_.start_worker();
    if (worker.is_ready) worker.send_request(requests[*worker.request_index], recorded_faults);
  };
  for (Worker& worker : workers) {
    worker.scenario = nullptr;  // another scenario may now have its address
    assign_next_request(worker);
  }
  for (std::size_t reply_count = 0; reply_count < requests.size();) {
    for (Worker* worker : wait_for_messages(workers, options_.stop_token)) {
      const std::size_t request_index = worker->request_index.value();
      if (!worker->is_ready) {
        worker->receive_signature(options_.catalog);
        worker->send_request(requests[request_index], recorded_faults);
        continue;
      }
      auto reply = worker->receive_reply();
      assign_next_request(*worker);
      sink(request_index, std::move(reply));
      ++reply_count;
    }
  }
  idle_workers_ = std::move(workers);
} catch (const ChildError& error) {
  throw WorkerError{std::format("the worker program failed to start: {}", error.what())};
}

void WorkerPool::execute_runs(std::span<const RunRequest> requests, const RunSink& sink) {
  dispatch_requests(requests, std::nullopt, [&](std::size_t request_index, const auto& reply) {
    sink(request_index, reply ? RunReport{decode_message<RunResult>(*reply)} : RunReport{reply.error()});
  });
}

EventLog WorkerPool::record_run(const RunRequest& request, FaultSelection faults) {
  std::expected<std::string, RunError> log;
  dispatch_requests({&request, 1}, faults,
                    [&](std::size_t /*index*/, auto reply) { log = std::move(reply); });
  if (!log) throw ChildError{log.error().cause};
  return decode_message<EventLog>(*log);
}

}  // namespace faultline
