#pragma once

#include <cstdint>
#include <optional>

#include "models/dataflow/plan.hpp"
#include "sim/scenario/parameter.hpp"

namespace faultline::olap {

enum class Recovery : std::uint8_t { restart, coarse, fine };
/// The `olap.materialize` setting for the stages that it does not name.
enum class Materialize : std::uint8_t { none, all };

struct Config {
  Recovery recovery{};
  ChoiceByName materialize;
  pipeline::Schedule schedule{};
  Seconds checkpoint_interval;
  Seconds checkpoint_pause;
  Seconds copy_time;  ///< per GB
  Seconds detection_timeout;
  Seconds exchange_timeout;
  Seconds restart_delay;
  int max_attempts = 0;
  std::optional<int> slots_per_node;
  Seconds startup_overhead;
  Seconds deploy_overhead;
};

const Table<Config>& get_config_table();

inline constexpr std::string_view materialize_key = "olap.materialize";
/// The JOB.STAGE name by which `olap.materialize` selects a stage of one job.
std::string format_qualified_name(const Job& job, StageId stage);
pipeline::PlanOptions make_plan_options(const Config& config, const Job& job);

}  // namespace faultline::olap
