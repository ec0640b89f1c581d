#include "models/olap/absorbing_chain.hpp"

#include <Eigen/SparseLU>

namespace faultline::olap {

IdVector<StateId, Seconds> compute_absorption_times(const IdVector<StateId, ChainState>& states) {
  const auto count = static_cast<int>(states.size());
  std::vector<Eigen::Triplet<double>> entries;
  Eigen::VectorXd sojourn_times(count);
  for (const StateId from : states.get_ids()) {
    const auto row = static_cast<int>(from);
    sojourn_times[row] = states[from].sojourn_time.value();
    // The diagonal is the exit probability. Summing it avoids cancellation when it is tiny.
    for (const auto& [to, probability] : states[from].transitions) {
      if (to == from) continue;
      entries.emplace_back(row, row, probability);
      if (to) entries.emplace_back(row, static_cast<int>(*to), -probability);
    }
  }
  Eigen::SparseMatrix<double> matrix(count, count);
  matrix.setFromTriplets(entries.begin(), entries.end());
  const Eigen::SparseLU<Eigen::SparseMatrix<double>> solver(matrix);

  IdVector<StateId, Seconds> times(states.size(), Seconds::make_unlimited());
  if (solver.info() != Eigen::Success) return times;
  const Eigen::VectorXd solution = solver.solve(sojourn_times);
  for (const StateId state : states.get_ids()) {
    const double time = solution[static_cast<int>(state)];
    if (time >= 0) times[state] = Seconds{time};
  }
  return times;
}

}  // namespace faultline::olap
