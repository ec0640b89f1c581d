#include <algorithm>
#include <cmath>
#include <format>

#include "tests/chaos/harness/draw.hpp"

namespace faultline::chaos {
namespace {

class FaultGenerator {
 public:
  FaultGenerator(RandomSource& random, const ScenarioSummary& summary, FaultProfile profile)
      : random_(random), summary_(summary), profile_(profile) {}

  JsonText draw_fault() {
    if (profile_ == FaultProfile::recurring && random_.draw_bool(0.08)) {
      return JsonText::make_object({{"trace", FAULTLINE_SOURCE_DIR "/tests/chaos/files/outages.csv"},
                                    {"kind", random_.draw_from({"crash", "preempt", "kill"})}});
    }
    kind_ = random_.draw_from({"crash", "crash", "crash", "kill", "kill", "hang", "hang", "partition",
                               "partition", "partition", "preempt", "slow", "flaky", "disk", "task-error"});
    fault_ = {{"kind", kind_}};
    if (kind_ == "task-error") {
      add_task_error();
    } else {
      add_target();
      add_effect();
    }
    add_timing();
    return JsonText::make_object(fault_);
  }

 private:
  std::string draw_rack_name() { return std::format("r{}", random_.draw_int(0, summary_.racks - 1)); }

  /// The hosts outside the racks that `kind_` can target.
  std::vector<std::string> list_service_hosts() const {
    if (kind_ == "preempt" || kind_ == "flaky" || kind_ == "disk") return {};
    std::vector<std::string> hosts;
    if (kind_ != "slow") hosts = {"master", "master"};
    if (kind_ != "slow" || summary_.external_storage) hosts.emplace_back("storage");
    if (summary_.stream) hosts.insert(hosts.end(), {"source", "sink"});
    return hosts;
  }

  void add_target() {
    const std::vector<std::string> service_hosts = list_service_hosts();
    on_nodes_ = service_hosts.empty() || random_.draw_bool(0.75);
    target_ = on_nodes_
                  ? random_.draw_from<std::string>({summary_.draw_node_name(random_), "r0n0", "any-node",
                                                    "any-node", draw_rack_name(), "each-node", "each-rack"})
                  : random_.draw_from(service_hosts);
    if (!on_nodes_ && random_.draw_bool(0.15)) {
      fault_.emplace_back("target", JsonText::make_array({target_, summary_.draw_node_name(random_)}));
      return;
    }
    fault_.emplace_back("target", target_);
    if (!on_nodes_ || (target_.starts_with('r') && target_.contains('n'))) return;
    if (random_.draw_bool(target_ == "any-node" ? 0.2 : 0.6))
      fault_.emplace_back("share", random_.draw_from({0.3, 0.6}));
    if (random_.draw_bool(0.2)) fault_.emplace_back("spread", random_.draw_from({1_s, 20_s}));
  }

  void add_effect() {
    if (kind_ == "preempt") fault_.emplace_back("notice", random_.draw_from({0_s, 2_s, 20_s, 120_s}));
    if (kind_ == "flaky") fault_.emplace_back("probability", random_.draw_from({0.2, 0.6, 1.0}));
    if (kind_ == "slow") fault_.emplace_back("factor", random_.draw_from({0.05, 0.2, 0.7}));
    if (kind_ == "slow" && on_nodes_ && random_.draw_bool(0.6))
      fault_.emplace_back("resource", random_.draw_from({"cpu", "disk", "network"}));
    if (kind_ != "partition" || random_.draw_bool(0.45)) return;
    const auto peer = random_.draw_from<std::string>(
        {summary_.draw_node_name(random_), draw_rack_name(), random_.draw_from(list_service_hosts())});
    const bool is_itself = peer == target_ || (summary_.nodes_per_rack == 1 && peer[0] == 'r' && on_nodes_);
    if (!is_itself) fault_.emplace_back("peers", peer);
  }

  void add_task_error() {
    if (random_.draw_bool(0.3)) {
      fault_.emplace_back("tasks", 1);
    } else {
      fault_.emplace_back("probability", random_.draw_from({0.05, 0.3, 1.0}));
    }
    if (random_.draw_bool(0.5)) fault_.emplace_back("stage", random_.draw_from(summary_.stages));
    if (!summary_.jobs.empty() && random_.draw_bool(0.5))
      fault_.emplace_back("jobs",
                          random_.draw_from<JsonText>({0.5, JsonText::make_array({summary_.jobs.front()})}));
  }

  JsonText draw_distribution(Seconds mean) {
    const std::string_view name = random_.draw_from({"constant", "exponential", "exponential", "weibull"});
    JsonMembers members{{"dist", name}, {"mean", mean}};
    if (name == "weibull") members.emplace_back("shape", 0.7);
    return JsonText::make_object(members);
  }

  /// Bugs are likeliest where events coincide, so many faults start on a whole second, at the previous
  /// fault's start or repair, or during the recovery that follows.
  Seconds draw_instant() {
    const Seconds uniform_time = summary_.length * random_.draw_fraction();
    Seconds instant =
        random_.draw_from({uniform_time, uniform_time, uniform_time, uniform_time, uniform_time / 10});
    if (last_start_ && random_.draw_bool(0.6)) {
      instant = random_.draw_from({*last_start_, last_repair_}) +
                random_.draw_from({0_s, Seconds{random_.draw_log_uniform(0.01, 700)},
                                   Seconds{random_.draw_log_uniform(1, 70)}});
    }
    const double steps = random_.draw_from({1, 1000});
    return Seconds{std::round(instant.value() * steps) / steps};
  }

  void add_timing() {
    const Seconds duration =
        random_.draw_from({0_s, 0.5_s, 3_s, 10_s, 20_s, 45_s, 70_s, 200_s, 700_s, 2000_s});
    const bool recurs = profile_ == FaultProfile::recurring && (random_.draw_bool(0.7) || !any_recurs_);
    any_recurs_ |= recurs;
    const bool permanent = profile_ != FaultProfile::transient && random_.draw_bool(recurs ? 0.05 : 0.4);
    if (recurs) {
      const Seconds gap =
          std::max({summary_.length, duration, 30_s}) * random_.draw_from({0.5, 2.0, 5.0, 100.0});
      fault_.emplace_back("every", draw_distribution(Seconds{std::round(gap.value())}));
    }
    if (random_.draw_bool(recurs ? 0.2 : 0.93)) {
      last_start_ = draw_instant();
      last_repair_ = *last_start_ + duration;
      fault_.emplace_back("at", *last_start_);
    }
    if (kind_ == "disk" || permanent) return;
    fault_.emplace_back("duration", duration.is_positive() && random_.draw_bool(0.15)
                                        ? draw_distribution(duration)
                                        : duration);
  }

  RandomSource& random_;
  const ScenarioSummary& summary_;
  FaultProfile profile_;
  std::optional<Seconds> last_start_;
  Seconds last_repair_;
  bool any_recurs_ = false;

  // State of the fault being drawn.
  JsonMembers fault_;
  std::string_view kind_;
  std::string target_;
  bool on_nodes_ = false;
};

}  // namespace

std::vector<JsonText> draw_fault_entries(RandomSource& random, const ScenarioSummary& summary,
                                         FaultProfile profile) {
  FaultGenerator generator{random, summary, profile};
  std::vector<JsonText> faults;
  for (int remaining = random.draw_from({1, 2, 3, 4, 6, 9}); remaining > 0; --remaining)
    faults.push_back(generator.draw_fault());
  return faults;
}

}  // namespace faultline::chaos
