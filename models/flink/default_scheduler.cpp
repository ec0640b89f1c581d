#include "models/flink/default_scheduler.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace faultline::flink {

using pipeline::RegionId;
using pipeline::SlotId;

namespace {

/// slotmanager.requirement-check.delay: the time until the ResourceManager examines a new request.
constexpr Seconds requirement_check_delay = 0.05_s;

}  // namespace

Seconds DefaultScheduler::get_start_up_end() const {
  return get_leadership().get_term_start_time() + get_config().get_start_up_period();
}

void DefaultScheduler::handle_admission() {
  create_stateful_execution();
  restarts_.push_back({get_execution()->list_regions(), now() + get_start_up_time(), make_cancellation({})});
}

void DefaultScheduler::restart_tasks(std::optional<RegionId> region, Seconds time) {
  if (region) {
    requests_.erase(*region);
  } else {
    restarts_.clear();
    requests_.clear();
  }
  if (restarts_.empty() || restarts_.back().time != time) {
    restarts_.push_back({{}, time, make_cancellation({})});
    get_world().increment_counter(Counter::restarts);
  }
  const std::vector<RegionId> regions = region ? std::vector{*region} : get_execution()->list_regions();
  const std::vector<WorkerId> unreachable = get_execution()->cancel_regions(regions);
  restarts_.back().regions.append_range(regions);
  restarts_.back().cancellation.unreachable.append_range(unreachable);
  schedule_step();
}

void DefaultScheduler::schedule_tasks(const Checkpointer::Events& /*events*/) {
  complete_restarts();
  request_slots();
  expire_requests();
  set_needs_slots(!requests_.empty());
  if (!requests_.empty()) get_world().record_event(event::SlotsUnavailable{get_job()});
}

void DefaultScheduler::complete_restarts() {
  if (restarts_.empty()) return;
  std::vector<Restart> waiting;
  for (Restart& restart : restarts_) {
    if (!check_deadline(restart.time) || !poll_cancellation(restart.cancellation)) {
      waiting.push_back(std::move(restart));
      continue;
    }
    const Seconds deadline = std::min(now() + get_config().slot_request_timeout,
                                      std::max(now() + requirement_check_delay, get_start_up_end()));
    for (const RegionId region : restart.regions) requests_[region] = deadline;
  }
  restarts_ = std::move(waiting);
  if (restarts_.empty()) get_checkpointer().start(*get_execution());
}

// A task prefers its previous node, which has its input and its state.
void DefaultScheduler::request_slots() {
  std::set<SlotId> vacant;
  for (const auto& [region, deadline] : requests_)
    vacant.insert_range(get_execution()->find_vacant_slots(region));
  std::vector<std::vector<NodeId>> preferred;
  preferred.reserve(vacant.size());
  for (const SlotId slot : vacant) preferred.push_back({get_execution()->get_node(slot)});
  get_lease().fill_slots(std::vector(vacant.begin(), vacant.end()), preferred);

  std::erase_if(requests_, [this](const auto& request) {
    const bool fulfilled = get_execution()->find_vacant_slots(request.first).empty();
    if (fulfilled) get_execution()->deploy_region(request.first);
    return fulfilled;
  });
}

void DefaultScheduler::expire_requests() {
  for (const auto& [region, deadline] : std::map(requests_)) {
    if (!has_ended() && requests_.contains(region) && check_deadline(deadline)) {
      get_world().record_event(event::RuleApplied{
          now() < get_start_up_end() ? Rule{"a slot request timed out", "slot.request.timeout"}
                                     : Rule{"the ResourceManager had too few slots after its start-up period",
                                            "resourcemanager.standalone.start-up-time"}});
      handle_failure({"no slots became free", region});
      // Jobs that each held a part of their required slots would deadlock.
      if (has_ended() || !get_execution()->is_idle() || get_world().get_workload().jobs.size() == 1) continue;
      for (int slot = 0; slot < get_lease().size(); ++slot) get_lease().release_slot(SlotId{slot});
    }
  }
}

}  // namespace faultline::flink
