#pragma once

#include <optional>
#include <vector>

#include "sim/kernel/work_accounts.hpp"
#include "sim/scenario/workload.hpp"

namespace faultline {

/// The metrics of one stream simulation. Lags and availability cover the time in which records arrive.
struct StreamRunMetrics {
  Seconds max_lag;
  Seconds visible_lag;
  std::optional<Fraction> availability;  ///< unset without an objective
  std::vector<Seconds> catch_ups;
  double duplicate_records = 0;
  double lost_records = 0;
  double overcounted_records = 0;
  bool ran_to_end = false;  ///< the engine did not fail the job

  bool operator==(const StreamRunMetrics&) const = default;
};

/// The lag of a stream that fails early keeps growing until its end. Time before `warmup` is excluded.
StreamRunMetrics compute_stream_metrics(const EventLog& log, const Stream& stream, Seconds warmup = {});

/// Subtracts the work and the checkpoint bytes before `warmup` from the totals of the whole run.
void exclude_stream_warmup(WorkAccount& account, Bytes& protection, const EventLog& log, Seconds warmup);

}  // namespace faultline
