#include "analysis/trace/labels.hpp"

#include <array>
#include <format>
#include <map>

#include "sim/core/number_format.hpp"
#include "sim/parser/resolved.hpp"

namespace faultline {

std::string_view get_fault_verb(FaultKind kind) {
  constexpr std::array text{
      "crashed",     "got preempted",     "got killed",  "hung",          "became unreachable",
      "slowed down", "failed an attempt", "lost a disk", "threw an error"};
  return text.at(to_index(kind));
}

std::string_view to_string(HostCondition condition) {
  constexpr std::array text{"up",      "degraded", "unreachable", "hung",
                            "a spare", "killed",   "crashed",     "removed"};
  return text.at(to_index(condition));
}

std::string_view to_string(WorkCategory category) {
  constexpr std::array text{"useful", "redone", "lost", "speculative", "abandoned"};
  return text.at(to_index(category));
}

std::string_view to_string(RecoveryPhase phase) {
  constexpr std::array text{"waiting for detection", "back-off", "waiting for slots", "restore", "outage"};
  return text.at(to_index(phase));
}

std::string format_hosts(const Cluster& cluster, std::span<const NodeId> hosts) {
  const auto get_name = [&](std::size_t host_index) { return cluster.get_host_name(hosts[host_index]); };
  if (hosts.size() == 1) return get_name(0);
  if (hosts.size() == 2) return get_name(0) + " and " + get_name(1);
  return std::format("{} nodes ({}, {}, {}{})", hosts.size(), get_name(0), get_name(1), get_name(2),
                     hosts.size() > 3 ? ", ..." : "");
}

std::string describe_rule(const AnalyzedRun& run, Rule rule) {
  std::string text = rule.description != nullptr ? rule.description : "it timed out";
  if (rule.key == nullptr) return text;
  KeyInfo key_info = find_key_info(*run.file, run.strategy->name + ':' + rule.key);
  if (key_info.parameter == nullptr) key_info = find_key_info(*run.file, rule.key);
  if (!key_info.current_value) return std::format("{} ({})", text, rule.key);
  const bool lacks_unit = key_info.current_value->find_first_not_of("0123456789.") == std::string::npos &&
                          !key_info.parameter->bare_unit.empty();
  return std::format("{} ({} = {}{}{})", text, rule.key, *key_info.current_value, lacks_unit ? " " : "",
                     lacks_unit ? key_info.parameter->bare_unit : "");
}

std::string_view describe_counter(Counter counter) {
  static const std::map<Counter, std::string_view> sentences{
      {Counter::failed_attempts, "An attempt was counted as failed"},
      {Counter::speculative_attempts, "A speculative attempt was started"},
      {Counter::failed_checkpoints, "A checkpoint failed"},
      {Counter::false_expiries, "It was a false expiry: the process was alive"},
      {Counter::faulty_listings, "A faulty node was added to the cluster blacklist"},
      {Counter::healthy_listings, "A healthy node was added to the cluster blacklist"},
      {Counter::faulty_job_listings, "A job blacklisted a faulty node"},
      {Counter::healthy_job_listings, "A job blacklisted a healthy node"},
      {Counter::lost_blocks, "A stored block lost its last replica"},
      {Counter::base_data_losses, "Case: base data. The node held only scans"},
      {Counter::intermediate_losses,
       "Case: intermediate. The node held operators whose inputs could all be read again"},
      {Counter::base_and_intermediate_losses,
       "Case: base data and intermediate. The node held both scans and later operators"},
      {Counter::two_level_losses, "Case: two levels. An operator was lost together with its input"}};
  return sentences.contains(counter) ? sentences.at(counter) : "";
}

std::string format_work(Work work) {
  const double seconds = work.value();
  if (seconds < 3600) return format_number(seconds) + " core-seconds";
  return format_number(seconds / 3600) + " core-hours";
}

}  // namespace faultline
