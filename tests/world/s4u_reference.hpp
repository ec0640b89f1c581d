#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace faultline::s4u_reference {

/// A transfer of `amount` bytes to `destination` or, without one, a thread of `amount` core-seconds.
struct Activity {
  int host = 0;
  std::optional<int> destination{};
  double amount = 0;
  double start_time = 0;
};

/// A permanent crash.
struct HostFailure {
  int host = 0;
  double time = 0;
};

/// Hosts are numbered rack by rack. Bandwidths are in bytes per second and direction; links have no latency.
struct TestCase {
  int rack_count = 0;
  int hosts_per_rack = 0;
  int core_count = 0;
  double nic_bandwidth = 0;
  double uplink_bandwidth = 0;
  std::vector<Activity> activities{};
  std::optional<HostFailure> failure{};
};

enum class Status : std::uint8_t { pending, completed, failed };

struct Outcome {
  Status status = Status::pending;
  double time = 0;
};

/// Simulates `test_case` in a forked process, with SimGrid's public actor API and no Faultline code.
/// Returns one outcome per activity.
std::vector<Outcome> simulate_actors(const TestCase& test_case);

}  // namespace faultline::s4u_reference
