// Compares the fluid model with a per-tuple simulation that has explicit queues and rotating maps.

#include <array>
#include <deque>
#include <format>
#include <map>

#include "tests/models/storm/storm_fixture.hpp"

namespace faultline::storm {
namespace {

/// Four workers, each with a spout task at 20 tuples/s, an acker, and a bolt task that takes 25 ms per tuple.
/// From 100 s on, worker 1 or the source is unavailable.
struct Outage {
  bool kills_worker;
  int seconds;
  std::size_t queue_size;
  std::size_t max_pending = 0;

  ScenarioFixture make_fixture() const {
    return make_storm_fixture(R"("record_time": "25ms")")
        .add_settings({"workload.duration=400s", "horizon=1200s", "workload.stages.0.rate=80/s",
                       "workload.stages.0.record_time=0s", "nimbus.task.timeout.secs=1h",
                       std::format("topology.executor.receive.buffer.size={}", queue_size),
                       std::format("topology.max.spout.pending={}", max_pending)})
        .inject_faults(
            make_fault("kill", "100s", std::format("{}s", seconds), kills_worker ? "r0n1" : "source"));
  }
};

class TupleSimulator {
 public:
  TupleSimulator(Outage outage, Fraction tick_phase) : outage_(outage) {
    for (; step_ < 1200 * steps_per_second && !has_ended(); ++step_) {
      if (step_ % (30 * steps_per_second) == static_cast<int>(tick_phase * 30 * steps_per_second))
        rotate_pending_tuples();
      for (bool emitted = true; std::exchange(emitted, false);) {
        for (int offset = 0; offset < 4; ++offset) emitted |= emit_tuple((offset + step_) % 4);
      }
      for (std::deque<Tuple>& queue : queues_) execute_tuple(queue);
    }
  }

  bool has_ended() const { return acked_ == 4 * record_count; }
  double duplicates = 0;
  double visible_lag = 0;

 private:
  static constexpr int steps_per_second = 40;
  static constexpr int record_count = 8000;  ///< per spout, one every two steps
  struct Tuple {
    int spout;
    int record;
    int id;
  };
  struct Spout {
    int next = 0;
    std::deque<int> failed;
    std::map<int, int> new_bucket;  ///< records by id
    std::map<int, int> old_bucket;
    std::vector<bool> published = std::vector<bool>(record_count);
  };

  bool is_in_outage() const {
    return step_ >= 100 * steps_per_second && step_ < (100 + outage_.seconds) * steps_per_second;
  }
  bool is_dead(std::size_t worker) const { return outage_.kills_worker && is_in_outage() && worker == 1; }

  void rotate_pending_tuples() {
    for (Spout& spout : spouts_) {
      for (const auto& [id, record] : std::exchange(spout.old_bucket, std::exchange(spout.new_bucket, {})))
        spout.failed.push_back(record);
    }
  }

  bool emit_tuple(int spout_index) {
    Spout& spout = spouts_.at(spout_index);
    const int record = spout.failed.empty() ? spout.next : spout.failed.front();
    const std::size_t bolt = (record + spout_index) % 4;
    if (is_dead(spout_index) || (is_in_outage() && !outage_.kills_worker) || record >= record_count ||
        2 * record > step_)
      return false;
    if (outage_.max_pending > 0 && spout.new_bucket.size() + spout.old_bucket.size() >= outage_.max_pending)
      return false;
    if (queues_.at(bolt).size() >= outage_.queue_size) return false;
    if (spout.failed.empty()) {
      ++spout.next;
    } else {
      spout.failed.pop_front();
    }
    spout.new_bucket[++last_id_] = record;
    if (!is_dead(bolt)) queues_.at(bolt).push_back({spout_index, record, last_id_});
    return true;
  }

  void execute_tuple(std::deque<Tuple>& queue) {
    if (queue.empty()) return;
    const Tuple tuple = queue.front();
    queue.pop_front();
    Spout& spout = spouts_.at(tuple.spout);
    if (spout.published[tuple.record]) {
      ++duplicates;
    } else {
      visible_lag = std::max(visible_lag, 1.0 * (step_ - 2 * tuple.record) / steps_per_second);
    }
    spout.published[tuple.record] = true;
    if (!is_dead(ackers_.draw_index(4)))
      acked_ += static_cast<int>(spout.new_bucket.erase(tuple.id) + spout.old_bucket.erase(tuple.id));
  }

  Outage outage_;
  std::array<Spout, 4> spouts_;
  std::array<std::deque<Tuple>, 4> queues_;
  Random ackers_{7};
  int step_ = 0;
  int last_id_ = 0;
  int acked_ = 0;
};

TEST_CASE("the fluid model matches the per-tuple simulation after an outage") {
  for (const Outage& outage : {Outage{true, 20, 256}, Outage{true, 100, 256}, Outage{true, 100, 256, 200},
                               Outage{false, 100, 1024}, Outage{false, 100, 4096, 1000}}) {
    INFO(outage.make_fixture().faults, ", queues of ", outage.queue_size, ", ", outage.max_pending,
         " pending");
    const TupleSimulator tuples(
        outage, Random{1}.derive_stream(RunId{0}).derive_stream("storm", "ticks").draw_fraction());
    const StreamObservation fluid = observe_run(outage.make_fixture());
    CHECK(fluid.duplicates == Near{tuples.duplicates, tuples.duplicates * 0.03});
    // A replay may also wait in a queue of 6.4 s.
    CHECK(fluid.visible_lag == Near{tuples.visible_lag, 6.5});
  }
}

TEST_CASE("the fluid model matches the per-tuple simulation on the onset of a replay overload") {
  for (const Outage& outage : {Outage{false, 100, 4096, 1400}, Outage{false, 100, 4096},
                               Outage{false, 110, 4096}, Outage{false, 150, 4096}}) {
    INFO(outage.seconds, " s, ", outage.max_pending, " pending");
    // The number of late tuples depends on the tick phase, over which the fluid model averages.
    double duplicates = 0;
    const StreamObservation fluid = observe_run(outage.make_fixture());
    for (const Fraction phase : {0.1, 0.35, 0.6, 0.85}) {
      const TupleSimulator tuples(outage, phase);
      duplicates += tuples.duplicates / 4;
      CHECK(tuples.has_ended() == (outage.seconds < 150));
    }
    CHECK((get_worst_outcome(fluid.log) == JobOutcome::succeeded) == (outage.seconds < 150));
    CHECK(std::abs(std::log2(fluid.duplicates / duplicates)) < 1);
  }
}

}  // namespace
}  // namespace faultline::storm
