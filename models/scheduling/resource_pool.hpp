#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <set>

#include "sim/core/ids.hpp"

namespace faultline {

/// The capacity and use of one resource, such as slots or memory, on each of a master's workers. An unusable
/// worker keeps its allocations, but offers nothing.
template <class Worker, class Amount = int, class TieBreak = std::uint64_t>
class ResourcePool {
 public:
  struct Entry {
    Amount capacity{};
    Amount used{};
    TieBreak tie_break{};
    bool usable = false;
  };
  /// A usable worker. Ordered by the most free resources, then by `tie_break`, then by id.
  struct Offer {
    Amount negated_free;
    TieBreak tie_break;
    Worker worker;
    Amount get_free_amount() const { return -negated_free; }
    auto operator<=>(const Offer&) const = default;
  };

  /// The worker is unusable until set_usable().
  void add_worker(Worker worker, Amount capacity) {
    entries_.resize(std::max(entries_.size(), to_index(worker) + 1));
    update_entry(worker, {.capacity = capacity});
  }
  void remove_worker(Worker worker) { update_entry(worker, {}); }
  void set_usable(Worker worker, bool usable) { update_field(worker, &Entry::usable, usable); }
  void set_capacity(Worker worker, Amount capacity) { update_field(worker, &Entry::capacity, capacity); }
  /// Allocates a positive `delta` or releases a negative one, and replaces the worker's `tie_break`.
  void update_usage(Worker worker, Amount delta, TieBreak tie_break = {}) {
    const Entry& entry = entries_[worker];
    update_entry(worker, {entry.capacity, entry.used + delta, tie_break, entry.usable});
  }

  const Entry& operator[](Worker worker) const { return entries_[worker]; }
  const IdVector<Worker, Entry>& get_entries() const { return entries_; }
  /// Zero if `worker` is unusable.
  Amount get_free_amount(Worker worker) const {
    const Entry& entry = entries_[worker];
    return entry.usable ? entry.capacity - entry.used : Amount{};
  }
  /// The usable workers, least loaded first; full workers are included.
  const std::set<Offer>& get_offers() const {
    if (offers_) return *offers_;
    offers_.emplace();
    for (const Worker worker : entries_.get_ids()) {
      if (entries_[worker].usable) offers_->insert(make_offer(worker));
    }
    return *offers_;
  }

  int count_usable_workers() const { return usable_count_; }
  /// Of the usable workers.
  Amount get_total_capacity() const { return total_capacity_; }
  Amount get_total_free() const { return total_free_; }
  /// Includes the allocations on unusable workers.
  Amount get_total_used() const { return total_used_; }

 private:
  Offer make_offer(Worker worker) const {
    return {-get_free_amount(worker), entries_[worker].tie_break, worker};
  }
  template <class Value>
  void update_field(Worker worker, Value Entry::* field, Value value) {
    Entry entry = entries_[worker];
    entry.*field = value;
    update_entry(worker, entry);
  }
  void update_entry(Worker worker, Entry entry) {
    if (offers_) offers_->erase(make_offer(worker));
    add_to_totals(worker, -1);
    entries_[worker] = entry;
    add_to_totals(worker, +1);
    if (offers_ && entry.usable) offers_->insert(make_offer(worker));
  }
  void add_to_totals(Worker worker, int sign) {
    total_used_ += entries_[worker].used * sign;
    if (!entries_[worker].usable) return;
    usable_count_ += sign;
    total_capacity_ += entries_[worker].capacity * sign;
    total_free_ += get_free_amount(worker) * sign;
  }

  IdVector<Worker, Entry> entries_;
  mutable std::optional<std::set<Offer>> offers_;  ///< built on first use: some masters need no order
  int usable_count_ = 0;
  Amount total_capacity_{};
  Amount total_free_{};
  Amount total_used_{};
};

}  // namespace faultline
