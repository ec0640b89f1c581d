#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "sim/scenario/parameter.hpp"

namespace faultline::mpi {

/// How much of a stage's `state` a checkpoint contains.
enum class StateSize : std::uint8_t { growing, whole };

struct Config {
  Seconds checkpoint_interval;
  Seconds checkpoint_overhead;
  Seconds copy_time;  ///< per GB
  StateSize state_size{};
  bool checkpoint_on_notice = false;
  Seconds restore_overhead;
  Seconds detection_timeout;
  Seconds restart_delay;
  int max_attempts = 0;
  std::optional<int> ranks_per_node;
  std::optional<Seconds> collective_interval;
  Bytes collective_size;
  double collective_efficiency = 1;
  Seconds launch_overhead;
};

const Table<Config>& get_config_table();

inline constexpr std::string_view interval_key = "mpi.checkpoint.interval";

}  // namespace faultline::mpi
