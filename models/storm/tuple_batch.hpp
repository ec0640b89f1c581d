#pragma once

#include <algorithm>

#include "models/storm/processing_totals.hpp"

namespace faultline::storm {

/// Unacknowledged tuples of one spout task, uniformly distributed between two stream positions.
struct TupleBatch {
  Fraction count = 0;           ///< fraction of the spout task's stream
  ProcessingTotals cost{};      ///< of their complete trees
  ProcessingTotals executed{};  ///< the part of `cost` that their last emission executed
  Fraction from = 1;
  Fraction to = 0;
  Fraction complete_share = 0;  ///< the fraction of all trees that were complete at emission

  ProcessingTotals get_unprocessed_totals() const { return cost.subtract_clamped(executed); }
  TupleBatch scale_by(double factor) const {
    return {count * factor, cost * factor, executed * factor, from, to, complete_share};
  }
  TupleBatch assign_range(Fraction first, Fraction last) const {
    return {count, cost, executed, first, last, complete_share};
  }

  TupleBatch& operator+=(const TupleBatch& other) {
    if (other.count <= 0) return *this;
    const Fraction total = count + other.count;
    return *this = {total,
                    cost + other.cost,
                    executed + other.executed,
                    std::min(from, other.from),
                    std::max(to, other.to),
                    count > 0
                        ? complete_share + (other.complete_share - complete_share) * (other.count / total)
                        : other.complete_share};
  }

  /// Removes and returns the fraction `share`, uniformly over the range.
  TupleBatch take_uniform_share(Fraction share) {
    const TupleBatch taken = scale_by(share);
    *this = share < 1 - 1e-12 ? scale_by(1 - share) : TupleBatch{};
    return taken;
  }
  /// Removes and returns the oldest fraction `share`.
  TupleBatch take_oldest_tuples(Fraction share) {
    const Fraction split = from + (to - from) * share;
    TupleBatch taken = take_uniform_share(share);
    taken.to = split;
    if (count > 0) from = split;
    return taken;
  }
  /// Removes and returns the tuples before `position`.
  TupleBatch take_tuples_before(Fraction position) {
    if (position <= from) return {};
    return take_oldest_tuples(position >= to ? 1 : (position - from) / (to - from));
  }
};

/// Unacknowledged tuples, by whether their output reached the sink.
struct FailedTuples {
  TupleBatch dropped;  ///< part of their tree was never processed
  TupleBatch unacked;  ///< fully processed; only the acknowledgement is missing

  Fraction get_count() const { return dropped.count + unacked.count; }
  Fraction get_oldest_position() const { return std::min(dropped.from, unacked.from); }
  FailedTuples& operator+=(const FailedTuples& other) {
    dropped += other.dropped;
    unacked += other.unacked;
    return *this;
  }
};

}  // namespace faultline::storm
