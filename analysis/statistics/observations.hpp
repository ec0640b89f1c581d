#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace faultline {

/// A metric's values in one simulation: none, one, or one per job. Infinity means "never ended".
using Sample = std::vector<double>;

/// Weighted values, grouped by the run that gave them. Runs are independent; the values of one run are not.
class Observations {
 public:
  struct Entry {
    double value;
    double weight;
  };

  /// A value with zero weight is skipped.
  void add(double value, double weight) {
    if (weight > 0) entries_.push_back({value, weight});
  }
  void add(const Sample& sample, double weight) {
    for (const double value : sample) add(value, weight);
  }
  void end_run() { starts_.push_back(entries_.size()); }

  std::size_t get_run_count() const { return starts_.size() - 1; }
  std::span<const Entry> get_entries() const { return entries_; }
  std::span<const Entry> get_run(std::size_t run_index) const {
    return get_entries().subspan(starts_[run_index], starts_[run_index + 1] - starts_[run_index]);
  }

 private:
  std::vector<Entry> entries_;
  std::vector<std::size_t> starts_{0};
};

}  // namespace faultline
