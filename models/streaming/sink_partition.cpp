#include "models/streaming/sink_partition.hpp"

namespace faultline::streaming {
namespace {

/// Positions are remapped for each layout, so equal positions may differ by a rounding error.
constexpr Fraction position_epsilon = 1e-14;

Fraction get_range_length(Fraction from, Fraction to) { return to - from > position_epsilon ? to - from : 0; }

}  // namespace

void SinkPartition::publish_range(Fraction from, Fraction to) {
  lost_ += get_range_length(published_, from);
  duplicates_ += get_range_length(from, std::min(to, published_));
  published_ = std::max(published_, to);
}

void SinkPartition::write(Fraction to) {
  if (to <= written_) return;
  if (is_transactional()) {
    transactions_.push_back({open_time_, written_, to});
  } else {
    publish_range(written_, to);
  }
  written_ = to;
}

void SinkPartition::abort_writers(Fraction reached, Fraction saved, Fraction buffered, Fraction failed) {
  // In a dropped buffer, records from before the checkpoint are lost; the rest are replayed without
  // duplicates.
  const Fraction flushed = std::max(written_, reached - get_unflushed_output(buffered));
  lost_ += failed * get_range_length(std::max(flushed, published_), saved);
  write(reached - failed * get_range_length(std::max(flushed, saved), reached));
  std::erase_if(transactions_, [](const Transaction& transaction) { return !transaction.checkpointed; });
  written_ = saved;
}

void SinkPartition::commit_all_output(Seconds now) {
  commit_transactions(now);
  commit_through_position(1, now);
  write(1);
  publish_range(1, 1);
}

bool SinkPartition::prepare_commit(Fraction position, Seconds now) {
  if (!is_transactional()) return true;
  if (position > written_ && now - open_time_ > timeout_) return false;
  write(position);
  open_time_ = now;
  return true;
}

void SinkPartition::commit_transactions(Seconds now, Fraction failed) {
  auto next = transactions_.begin();
  for (; next != transactions_.end() && next->checkpointed; ++next) {
    const bool expired = now - next->open_time > timeout_;
    if (!expired) next->uncommitted = std::min(next->uncommitted, failed);
    if (failed > 0) continue;
    lost_ += next->uncommitted * get_range_length(std::max(next->from, published_), next->to);
    publish_range(next->from, next->to);
  }
  if (failed <= 0) transactions_.erase(transactions_.begin(), next);
}

void SinkPartition::commit_through_position(Fraction position, Seconds open_time) {
  if (!is_transactional()) return;
  write(position);
  for (const Transaction& transaction : transactions_) publish_range(transaction.from, transaction.to);
  transactions_.clear();
  open_time_ = open_time;
}

void SinkPartition::shift_positions(Fraction offset) {
  written_ += offset;
  published_ += offset;
  for (Transaction& transaction : transactions_) {
    transaction.from += offset;
    transaction.to += offset;
  }
}

}  // namespace faultline::streaming
