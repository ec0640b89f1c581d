// A custom recovery policy: restart the query with exponential backoff.

#include "models/pipeline/batch/batch_master.hpp"
#include "models/pipeline/coordinator.hpp"
#include "tools/program/program.hpp"

namespace {

using namespace faultline;

struct Config {
  Seconds timeout;
  Seconds first_delay;
  double factor = 0;
  int max_attempts = 0;
};

const Table<Config> config_table{
    Dialect::scenario,
    {{&Config::timeout, {.key = "backoff.timeout", .fallback = "30s", .help = "Silence that loses a node."}},
     {&Config::first_delay, {.key = "backoff.delay", .fallback = "10s", .help = "The first wait."}},
     {&Config::factor, {.key = "backoff.factor", .fallback = "2", .help = "Growth of the wait.", .min = "1"}},
     {&Config::max_attempts,
      {.key = "backoff.attempts", .fallback = "4", .help = "Attempts in all.", .min = "1"}}}};

/// One per job. The base class provides placement, transfers, failure detection and lost-work accounting.
class BackoffMaster final : public pipeline::BatchMaster {
 public:
  BackoffMaster(pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow, const Config& config)
      : BatchMaster(coordinator, dataflow, {}), config_(config), delay_(config.first_delay) {}

 private:
  /// The policy: which progress to discard, and when to restart.
  std::optional<Seconds> judge(pipeline::Incident& incident) override {
    if (++failure_count_ == config_.max_attempts) {
      fail("out of attempts: " + incident.failure.cause);
      return std::nullopt;
    }
    incident.is_total = true;
    return now() + std::exchange(delay_, delay_ * config_.factor);
  }
  void master_lost(bool /*forgot*/) override { lose_master("the master was lost", false); }

  Config config_;
  Seconds delay_;
  int failure_count_ = 0;
};

std::unique_ptr<Engine> make_engine(World& world, FileSystem& file_system, JobListener& listener,
                                    const Settings& settings) {
  const Config config = config_table.bind(settings);
  const pipeline::Rules rules{
      .slots_per_node = world.cluster().node.cores,
      .start_up = 0_s,
      .deploy = 0_s,
      .connection_timeout = config.timeout,
      .deadline = pipeline::fixed_deadline(world, config.timeout),
      .reasons = {.silence = {"it was silent for too long", "backoff.timeout"},
                  .connection = {"an exchange was cut off for too long", "backoff.timeout"}}};
  return std::make_unique<pipeline::Coordinator>(
      file_system, listener, rules,
      [config](pipeline::Coordinator& coordinator, pipeline::Dataflow& dataflow) {
        return std::make_unique<BackoffMaster>(coordinator, dataflow, config);
      });
}

}  // namespace

int main(int argc, char** argv) {
  const EngineSchema schema{.name = "backoff",
                            .summary = "Restarts a query, and waits longer after each failure.",
                            .parameters = config_table.parameters()};
  return run_program(argc, argv, {{schema, make_engine}});
}
