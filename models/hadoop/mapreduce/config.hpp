#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/hadoop/mapreduce/job_config.hpp"
#include "sim/core/diagnostic.hpp"
#include "sim/scenario/scenario.hpp"

namespace faultline::mapreduce {

/// See get_config_table() for each member's key and meaning.
struct Config : JobConfig {
  std::optional<int> map_slots;
  std::optional<int> reduce_slots;
  int heartbeats_per_second = 0;
  double heartbeat_scaling = 0;
  bool out_of_band = false;
  int out_of_band_damper = 0;
  Fraction capacity_pad = 0;
  Seconds expiry;

  int tracker_blacklists = 0;
  double blacklist_threshold = 0;
  Seconds fault_window;
  Seconds fault_bucket;
  std::optional<std::string> excluded_hosts;
  Seconds hosts_refresh;
  bool exclude_on_notice = false;
  bool job_recovers = false;
  std::optional<std::string> history_location;
};

inline constexpr ConfigFile mapred_site{.name = "mapred-site.xml", .syntax = ConfigSyntax::hadoop_xml};

const Table<Config>& get_config_table();

/// The hosts listed in `mapred.hosts.exclude`.
struct ExcludeList {
  std::vector<NodeId> nodes;
  bool graylisted = false;
};
/// Throws InputError for an unknown node name.
ExcludeList read_exclude_list(const Config& config, const Cluster& cluster);

/// Throws InputError unless `address` has the form HOST:PORT.
void check_address(std::string_view key, std::string_view address);

std::vector<Diagnostic> check_config(const Settings& settings, const Scenario& scenario);

}  // namespace faultline::mapreduce
