#include "models/scheduling/resource_pool.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "sim/kernel/random.hpp"

namespace faultline {
namespace {

using TestPool = ResourcePool<int>;

std::vector<int> list_offered_workers(const TestPool& pool) {
  return {std::from_range, std::views::transform(pool.get_offers(), &TestPool::Offer::worker)};
}

void check_pool(const TestPool& pool, const std::vector<TestPool::Entry>& model) {
  std::vector<int> usable;
  int capacity = 0;
  int free = 0;
  int used = 0;
  for (int worker = 0; const TestPool::Entry& entry : model) {
    used += entry.used;
    if (entry.usable) {
      usable.push_back(worker);
      capacity += entry.capacity;
      free += entry.capacity - entry.used;
    }
    ++worker;
  }
  std::ranges::stable_sort(usable, {}, [&](int worker) { return model[worker].tie_break; });
  std::ranges::stable_sort(usable, {},
                           [&](int worker) { return model[worker].used - model[worker].capacity; });
  REQUIRE(list_offered_workers(pool) == usable);
  CHECK(pool.count_usable_workers() == std::ssize(usable));
  CHECK(pool.get_total_capacity() == capacity);
  CHECK(pool.get_total_free() == free);
  CHECK(pool.get_total_used() == used);
}

TEST_CASE(
    "workers of different sizes are offered by free capacity, and an unusable one keeps its allocations") {
  TestPool pool;
  for (int worker = 0; const int capacity : {2, 8, 4}) {
    pool.add_worker(worker, capacity);
    pool.set_usable(worker++, true);
  }
  pool.update_usage(1, 6);
  CHECK(list_offered_workers(pool) == std::vector{2, 0, 1});
  pool.set_usable(1, false);
  pool.update_usage(1, -1);
  CHECK(pool.get_free_amount(1) == 0);
  CHECK(pool.get_total_free() == 6);
  CHECK(pool.get_total_used() == 5);
  pool.set_usable(1, true);
  CHECK(list_offered_workers(pool) == std::vector{2, 1, 0});
}

TEST_CASE("the resource pool agrees with a scan of all workers after random operations") {
  Random random{1};
  TestPool pool;
  std::vector<TestPool::Entry> model(12);
  for (int worker = 0; worker < std::ssize(model); ++worker) pool.add_worker(worker, 0);
  for (int step = 0; step < 2000; ++step) {
    const auto worker = static_cast<int>(random.draw_index(model.size()));
    const auto amount = static_cast<int>(random.draw_index(5));
    TestPool::Entry& entry = model[worker];
    const std::size_t operation = random.draw_index(10);
    if (operation == 0) {
      entry = {};
      pool.remove_worker(worker);
    } else if (operation < 3) {
      entry.capacity = entry.used + amount;
      pool.set_capacity(worker, entry.capacity);
    } else if (operation < 6) {
      entry.usable = amount > 0;
      pool.set_usable(worker, entry.usable);
    } else {
      const int delta = std::min(amount, entry.capacity) - entry.used;
      entry.used += delta;
      entry.tie_break = random.draw_index(3);
      pool.update_usage(worker, delta, entry.tie_break);
    }
    // The first check builds the order from existing entries.
    if (step >= 100) check_pool(pool, model);
  }
}

}  // namespace
}  // namespace faultline
