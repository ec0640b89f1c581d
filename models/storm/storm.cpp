#include "models/storm/storm.hpp"

#include <utility>

#include "models/storm/nimbus.hpp"
#include "models/storm/tuple_flow_model.hpp"

namespace faultline {
namespace storm {
namespace {

/// A topology never fails: it runs until its whole stream is processed.
class StormEngine final : public Engine {
 public:
  StormEngine(World& world, JobListener& listener, const Settings& settings)
      : config_(get_config_table().bind(settings)),
        topology_(world, config_),
        tuple_flow_(world, config_, topology_,
                    [this, &listener] {
                      close(WorkOutcome::useful);
                      listener.succeeded(JobId{});
                    }),
        supervisors_(world, config_, topology_,
                     {.on_change =
                          [this](const ExecutorStatuses& executors) {
                            tuple_flow_.update_executors(executors);
                            nimbus_.schedule_round();
                          },
                      .get_low_watermark = [this] { return tuple_flow_.get_low_watermark(); },
                      .get_buffered_share =
                          [this](int worker_id) { return tuple_flow_.get_buffered_share(worker_id); }}),
        nimbus_(world, config_, topology_, supervisors_) {}

  void submit(JobId /*job*/) override { nimbus_.submit_topology(); }
  std::string why_stuck(JobId /*job*/) const override {
    if (const auto stall = tuple_flow_.describe_stall())
      return stall->cause +
             (stall->reason == StallReason::connector ? "" : supervisors_.describe_colocation());
    return supervisors_.describe_stall().value_or(nimbus_.describe_stall());
  }
  void shut_down() override { close(WorkOutcome::abandoned); }

 private:
  void close(WorkOutcome outcome) {
    if (!std::exchange(closed_, true)) tuple_flow_.close(outcome);
  }

  Config config_;
  Topology topology_;
  TupleFlowModel tuple_flow_;
  Supervisors supervisors_;
  Nimbus nimbus_;
  bool closed_ = false;
};

}  // namespace
}  // namespace storm

EngineType make_storm_engine() {
  return {{.name = "storm",
           .summary = "Streams without checkpoints: a tuple is acknowledged or replayed, and a dead worker's "
                      "state is lost.",
           .parameters = storm::get_config_table().parameters(),
           .check_settings = storm::check_config,
           .make_default_strategy = {},
           .supports_streams = true,
           .supports_jobs = false},
          [](World& world, FileSystem& /*file_system*/, JobListener& listener, const Settings& settings) {
            return std::make_unique<storm::StormEngine>(world, listener, settings);
          }};
}

}  // namespace faultline
