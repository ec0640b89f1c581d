#include "models/hadoop/mapreduce/tracker_table.hpp"

#include <algorithm>
#include <utility>

namespace faultline::mapreduce {

TrackerTable::TrackerTable(World& world, const JobConfig& config, Owner& owner, Rules rules)
    : world_(world),
      config_(config),
      owner_(owner),
      rules_(rules),
      by_node_(world.cluster().get_machine_count()),
      usable_by_node_(by_node_.size()),
      registrations_(by_node_.size()),
      incarnations_(by_node_.size()),
      schedule_(owner.get_heartbeat_interval(0)),
      detector_(world, ProcessRole::worker,
                {.get_deadline = [this](WorkerId id,
                                        ConnectionResult /*response*/) { return compute_deadline(id); },
                 .on_joined = [this](WorkerId id) { add_tracker(id); },
                 .on_lost = [this](WorkerId id) { owner_.handle_loss(id); },
                 .on_resumed =
                     [this](WorkerId id) {
                       (*this)[id].silent = false;
                       owner_.handle_reconnect(id);
                     },
                 // An overdue heartbeat is sent as soon as possible.
                 .get_next_heartbeat =
                     [this](WorkerId id) {
                       return schedule_.get_heartbeats(id).get_next_tick(get_last_heartbeat(id));
                     },
                 .silence_rule = {"its heartbeats timed out", rules.expiry_key}},
                rules.master) {}

void TrackerTable::start() {
  for (const NodeId node : by_node_.get_ids())
    health_scripts_.emplace_back(world_, config_, node, [this, node] { owner_.handle_health_change(node); });
  detector_.start();
}

void TrackerTable::add_tracker(WorkerId id) {
  const NodeId node = detector_.get_node(id);
  trackers_.push_back({.node = node, .heartbeat = Timer{world_.get_clock()}});
  // Trackers registered at time 0 were already sending heartbeats.
  trackers_.back().last_heartbeat = world_.now().is_positive() ? world_.now() : -Seconds::make_unlimited();
  for (const Slot slot : slot_types) slots_[slot].add_worker(id, rules_.slots[slot]);
  by_node_[node].push_back(id);
  ++registered_count_;
  schedule_.add(id,
                world_.get_random().derive_stream("heartbeat", node, registrations_[node]++).draw_fraction());
  const int incarnation = world_.get_hosts()[node].incarnation;
  owner_.handle_join(id, std::exchange(incarnations_[node], incarnation) != incarnation);
}

void TrackerTable::expire_predecessors(WorkerId id, const char* address_key) {
  for (const WorkerId other : auto(by_node_[(*this)[id].node])) {
    if (other != id)
      detector_.expire_worker(other, {"a new process registered with the same address", address_key});
  }
}

bool TrackerTable::update_health(WorkerId id) {
  const bool healthy = health_scripts_[to_index((*this)[id].node)].is_healthy();
  return std::exchange((*this)[id].healthy, healthy) != healthy;
}

Seconds TrackerTable::compute_deadline(WorkerId id) {
  Tracker& tracker = (*this)[id];
  tracker.last_heartbeat = get_last_heartbeat(id);
  owner_.handle_silence(id, !std::exchange(tracker.silent, true));
  const Fraction phase = world_.get_random().derive_stream("tracker scan").draw_fraction();
  return compute_expiry_time(rules_.expiry, rules_.expiry / 3 * phase, tracker.last_heartbeat);
}

void TrackerTable::remove(WorkerId id) {
  Tracker& tracker = (*this)[id];
  set_usable(id, false);
  while (!tracker.assignments.empty()) release_slot(id, tracker.assignments.begin()->first);
  tracker.registered = false;
  tracker.heartbeat.cancel();
  std::erase(by_node_[tracker.node], id);
  --registered_count_;
}

void TrackerTable::set_usable(WorkerId id, bool usable) {
  if (is_usable(id) == usable) return;
  const int delta = usable ? 1 : -1;
  int& usable_on_node = usable_by_node_[(*this)[id].node];
  usable_on_node += delta;
  if (usable_on_node == (usable ? 1 : 0)) usable_hosts_ += delta;
  for (const Slot slot : slot_types) {
    slots_[slot].set_usable(id, usable);
    schedule_.set_free(id, slot, slots_[slot].get_free_amount(id) > 0);
  }
  schedule_.set_interval(world_.now(), owner_.get_heartbeat_interval(count_usable_workers()));
}

void TrackerTable::assign_slot(WorkerId id, AttemptRef attempt, Slot slot) {
  (*this)[id].assignments.emplace(attempt, Tracker::SlotAssignment{slot, world_.now()});
  update_usage(id, slot, +1);
}

void TrackerTable::release_slot(WorkerId id, AttemptRef attempt) {
  if (const auto assignment = (*this)[id].assignments.extract(attempt))
    update_usage(id, assignment.mapped().slot, -1);
}

void TrackerTable::update_usage(WorkerId id, Slot slot, int delta) {
  slots_[slot].update_usage(id, delta);
  schedule_.set_free(id, slot, slots_[slot].get_free_amount(id) > 0);
}

Occupancy TrackerTable::get_occupancy(WorkerId id) const {
  return {{slots_.map[id].capacity, slots_.reduce[id].capacity},
          {slots_.map[id].used, slots_.reduce[id].used}};
}

Occupancy TrackerTable::get_occupancy() const {
  return {{slots_.map.get_total_capacity(), slots_.reduce.get_total_capacity()},
          {slots_.map.get_total_used(), slots_.reduce.get_total_used()}};
}

Seconds TrackerTable::get_last_heartbeat(WorkerId id) const {
  const Tracker& tracker = (*this)[id];
  return tracker.silent
             ? tracker.last_heartbeat
             : std::max(tracker.last_heartbeat, schedule_.get_heartbeats(id).get_last_tick(world_.now()));
}

void TrackerTable::schedule_heartbeat(WorkerId id, Seconds latest) {
  Tracker& tracker = (*this)[id];
  const Seconds time = std::min(latest, schedule_.get_heartbeats(id).get_next_tick(world_.now()));
  if (tracker.registered && (!tracker.heartbeat.is_set() || latest < tracker.heartbeat.get_due_time()))
    tracker.heartbeat.schedule_at(time, [this, id] { owner_.handle_heartbeat(id); });
}

void TrackerTable::start_round() {
  round_end_ = world_.now() + schedule_.get_interval() * 1.001;
  continue_round();
}

void TrackerTable::continue_round() {
  for (const Slot slot : slot_types) {
    const std::optional<WorkerId> next = schedule_.find_next_free_tracker(slot, world_.now());
    if (next && schedule_.get_heartbeats(*next).get_next_tick(world_.now()) <= round_end_ &&
        owner_.needs_slot(slot))
      schedule_heartbeat(*next);
  }
}

}  // namespace faultline::mapreduce
