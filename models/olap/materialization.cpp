#include "models/olap/materialization.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "models/olap/runtime_estimator.hpp"

namespace faultline::olap {
namespace {

using pipeline::EdgeKind;

/// The search is exhaustive for up to this many stages.
constexpr std::size_t max_exhaustive_stages = 6;
/// An estimate costs about the square of the stage count. The search stops at this total cost.
constexpr double search_budget = 3e6;
/// Among choices within this ratio, the first found is kept, since it materializes less.
constexpr double improvement_threshold = 0.9999;

class EdgeSearch {
 public:
  EdgeSearch(const OptimizerInput& input, const Job& job) : estimator_(input), best_(job.stages.size()) {
    const IdVector<StageId, int> consumers = job.count_consumers();
    for (const StageId stage : job.stages.get_ids()) {
      if (consumers[stage] > 0) stages_.push_back(stage);
    }
  }

  EdgeKinds run() {
    evaluate_edges(EdgeKinds(best_.size()));
    if (stages_.size() <= max_exhaustive_stages) {
      search_exhaustively(EdgeKinds(best_.size()), 0, EdgeKind::durable);
      search_exhaustively(EdgeKinds(best_.size()), 0, EdgeKind::local);
      return best_;
    }
    for (std::size_t gap = 1; gap < stages_.size(); gap *= 2) {
      EdgeKinds spaced(best_.size());
      for (std::size_t position = gap - 1; position < stages_.size(); position += gap)
        spaced[stages_[position]] = EdgeKind::durable;
      evaluate_edges(spaced);
    }
    while (run_local_search()) {
    }
    return best_;
  }

 private:
  bool evaluate_edges(const EdgeKinds& edges) {
    cost_ += std::pow(edges.size(), 2);
    const Seconds time = estimator_.estimate_runtime(edges);
    if (time >= best_time_ * improvement_threshold) return false;
    best_time_ = time;
    best_ = edges;
    return true;
  }

  /// Evaluates each way to materialize the stages from index `first` on: durably, or as `other`.
  void search_exhaustively(EdgeKinds edges, std::size_t first, EdgeKind other) {
    for (std::size_t position = first; position < stages_.size(); ++position) {
      for (const EdgeKind kind : std::set{EdgeKind::durable, other}) {
        edges[stages_[position]] = kind;
        if (std::ranges::contains(edges, other)) evaluate_edges(edges);
        search_exhaustively(edges, position + 1, other);
      }
      edges[stages_[position]] = EdgeKind::pipelined;
    }
  }

  /// Evaluates changing each stage's edge kind, and swapping it with the next stage's.
  bool run_local_search() {
    bool improved = false;
    for (std::size_t position = 0; position < stages_.size() && cost_ < search_budget; ++position) {
      for (const EdgeKind kind : {EdgeKind::pipelined, EdgeKind::durable, EdgeKind::local}) {
        EdgeKinds changed = best_;
        if (std::exchange(changed[stages_[position]], kind) != kind) improved |= evaluate_edges(changed);
      }
      EdgeKinds swapped = best_;
      std::swap(swapped[stages_[position]], swapped[stages_[(position + 1) % stages_.size()]]);
      if (swapped != best_) improved |= evaluate_edges(swapped);
    }
    return improved;
  }

  RuntimeEstimator estimator_;
  std::vector<StageId> stages_;  ///< those that have a consumer
  EdgeKinds best_;
  Seconds best_time_ = Seconds::make_unlimited();
  double cost_ = 0;
};

}  // namespace

EdgeKinds select_edges(const OptimizerInput& input) {
  const Job& job = input.scenario.workload.jobs[input.job];
  if (input.config.recovery == Recovery::restart || job.stages.size() == 1)
    return EdgeKinds(job.stages.size());
  return EdgeSearch(input, job).run();
}

}  // namespace faultline::olap
