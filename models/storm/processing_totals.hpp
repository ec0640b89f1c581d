#pragma once

#include <algorithm>

#include "sim/scenario/workload.hpp"

namespace faultline::storm {

/// The cost and the output of processing some tuples.
struct ProcessingTotals {
  Work work;
  Bytes bytes;
  Records written;  ///< to the sinks
  Records applied;  ///< to state, counted in source records

  bool operator==(const ProcessingTotals&) const = default;
  ProcessingTotals& operator+=(const ProcessingTotals& other) { return *this = *this + other; }
  friend ProcessingTotals operator+(const ProcessingTotals& a, const ProcessingTotals& b) {
    return {a.work + b.work, a.bytes + b.bytes, a.written + b.written, a.applied + b.applied};
  }
  friend ProcessingTotals operator*(const ProcessingTotals& totals, double factor) {
    return {totals.work * factor, totals.bytes * factor, totals.written * factor, totals.applied * factor};
  }

  /// The excess over `other` in each field. A difference within rounding error is zero.
  ProcessingTotals subtract_clamped(const ProcessingTotals& other) const {
    const auto subtract = []<class Amount>(Amount a, Amount b) {
      return a - b > a * 1e-12 ? a - b : Amount{};
    };
    return {subtract(work, other.work), subtract(bytes, other.bytes), subtract(written, other.written),
            subtract(applied, other.applied)};
  }
  /// Scales each field by its ratio of `part` to `total`.
  ProcessingTotals scale_by_ratio(const ProcessingTotals& part, const ProcessingTotals& total) const {
    const auto divide = [](auto a, auto b) { return b.is_positive() ? std::min(1.0, a / b) : 0; };
    return {work * divide(part.work, total.work), bytes * divide(part.bytes, total.bytes),
            written * divide(part.written, total.written), applied * divide(part.applied, total.applied)};
  }
  /// The ratio to `total`: by work, or by bytes if `total` has no work.
  double get_ratio(const ProcessingTotals& total) const {
    if (total.work.is_positive()) return work / total.work;
    return total.bytes.is_positive() ? bytes / total.bytes : 0;
  }
};

/// The outcome for one spout task's tuples while some tasks are unavailable. Totals cover its whole stream.
struct DeliveryEstimate {
  Fraction complete = 1;           ///< the fraction of trees that reach no unavailable task
  ProcessingTotals full{};         ///< with all tasks available
  ProcessingTotals of_complete{};  ///< of the complete trees
  ProcessingTotals executed{};     ///< the executed part of all trees
  Fraction acked = 1;              ///< the fraction of complete trees whose acker is available

  ProcessingTotals get_incomplete_cost() const { return full.subtract_clamped(of_complete); }
  ProcessingTotals get_incomplete_executed_totals() const { return executed.subtract_clamped(of_complete); }
};

}  // namespace faultline::storm
