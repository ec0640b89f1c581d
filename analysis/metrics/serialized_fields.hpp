#pragma once

#include <concepts>
#include <type_traits>

#include "analysis/metrics/run_metrics.hpp"

namespace faultline {

// Each overload calls `visit(name, member)` for every member of a struct, to serialize it between processes
// and into stored results. The names are a released format: add new ones, but never rename or reuse one.
// Members are bound by position, so a member that is missing here is a compile error.

template <class Actual, class Base>
concept MaybeConst = std::same_as<std::remove_const_t<Actual>, Base>;

void for_each_field(MaybeConst<WorkAccount> auto& account, auto&& visit) {
  auto& [useful, lost, speculative, abandoned] = account;
  visit("useful_s", useful.work);
  visit("useful_bytes", useful.bytes);
  visit("lost_s", lost.work);
  visit("lost_bytes", lost.bytes);
  visit("speculative_s", speculative.work);
  visit("speculative_bytes", speculative.bytes);
  visit("abandoned_s", abandoned.work);
  visit("abandoned_bytes", abandoned.bytes);
}

void for_each_field(MaybeConst<StreamRunMetrics> auto& stream, auto&& visit) {
  auto& [max_lag, visible_lag, availability, catch_ups, duplicates, lost, overcounted, ran_to_end] = stream;
  visit("max_lag_s", max_lag);
  visit("visible_lag_s", visible_lag);
  visit("availability", availability);
  visit("catch_ups_s", catch_ups);
  visit("duplicate_records", duplicates);
  visit("lost_records", lost);
  visit("overcounted_records", overcounted);
  visit("ran_to_end", ran_to_end);
}

void for_each_field(MaybeConst<CoreTime> auto& time, auto&& visit) {
  auto& [cluster_total, protection, restore, detection, back_off, slot_wait, down, lost_capacity, slowdown,
         undetected, copy] = time;
  visit("whole_s", cluster_total);
  visit("protection_s", protection);
  visit("restore_s", restore);
  visit("detection_s", detection);
  visit("back_off_s", back_off);
  visit("slot_wait_s", slot_wait);
  visit("down_s", down);
  visit("lost_capacity_s", lost_capacity);
  visit("slowdown_s", slowdown);
  visit("undetected_s", undetected);
  visit("copy_s", copy);
}

void for_each_field(MaybeConst<RunMetrics> auto& metrics, auto&& visit) {
  auto& [outcome, causes, end, completion, latencies, jobs_failed, account, protection, machine_time, dropped,
         faults, detection, counts, disturbed, stream, core_time, task_errors, flaky_errors] = metrics;
  visit("outcome", outcome);
  visit("causes", causes);
  visit("end_s", end);
  visit("completion_s", completion);
  visit("latencies_s", latencies);
  visit("jobs_failed", jobs_failed);
  visit("work", account);
  visit("protection_bytes", protection);
  visit("machine_s", machine_time);
  visit("dropped_share", dropped);
  visit("faults", faults);
  visit("detection_s", detection);
  visit("counts", counts);
  visit("disturbed", disturbed);
  visit("stream", stream);
  visit("core_time", core_time);
  visit("task_errors", task_errors);
  visit("flaky_errors", flaky_errors);
}

void for_each_field(MaybeConst<RunResult> auto& result, auto&& visit) {
  auto& [actual, baseline, unforced, unforced_weight, run] = result;
  visit("run", run);
  visit("calm_weight", unforced_weight);
  visit("actual", actual);
  visit("calm", unforced);
  visit("baseline", baseline);
}

template <class T>
concept HasFields = requires(T& value) { for_each_field(value, [](const char*, auto&) {}); };

}  // namespace faultline
