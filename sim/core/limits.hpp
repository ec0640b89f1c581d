#pragma once

#include <cstddef>
#include <cstdint>

#include "sim/core/units.hpp"

/// Limits that are not part of a single key's range. They are far above realistic values, and prevent an
/// input error from exhausting memory or time.
namespace faultline::limits {

inline constexpr Bytes file_size = 64_MiB;  ///< after decompression
inline constexpr std::size_t nesting_depth = 32;
inline constexpr int machines = 1'000'000;
inline constexpr std::size_t platform_hosts = 100'000;
inline constexpr std::size_t platform_links = 2'000'000;
/// Counts clusters, routers with attached hosts, and other hosts. The route between each pair is checked.
inline constexpr std::size_t platform_host_groups = 3'000;
inline constexpr int tasks_per_stage = 10'000'000;
inline constexpr std::int64_t tasks = 1'000'000'000;  ///< summed over all jobs
inline constexpr std::size_t stages_per_job = 1'000;
inline constexpr std::size_t strategies = 1'000;
inline constexpr int runs = 10'000'000;
inline constexpr std::size_t sweep_points = 10'000;
/// The product of runs, strategies and sweep points.
inline constexpr std::int64_t study_runs = 100'000'000;
inline constexpr std::size_t logged_failures = 10'000'000;
/// For one entry of `faults`, over the whole cluster.
inline constexpr double faults_per_second = 100;
inline constexpr Seconds simulated_time{100 * 365 * 86400.0};

}  // namespace faultline::limits
