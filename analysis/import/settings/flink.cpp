#include <algorithm>
#include <filesystem>
#include <ranges>

#include "analysis/import/settings/settings.hpp"

namespace faultline::import {

std::vector<Setting> infer_flink_settings(const std::string& path, const std::vector<Setting>& settings) {
  const auto get_value = [&](std::string_view key) {
    const auto found = std::ranges::find_last(settings, key, &Setting::key);
    return found.empty() ? std::string{} : found.front().value;
  };
  std::vector<Setting> inferred;
  // The Kubernetes operator writes a release as v1_20. Flink 2 does not read flink-conf.yaml.
  if (std::string release = get_value("spec.flinkVersion"); release.starts_with('v')) {
    std::ranges::replace(release, '_', '.');
    inferred.push_back({"flink.version", release.substr(1), path});
  } else if (std::filesystem::path{path}.filename() == "flink-conf.yaml") {
    inferred.push_back({"flink.version", "1.20", {}});
  }
  // A ResourceManager that starts its own TaskManagers never rejects a slot request.
  const std::string target = get_value("execution.target");
  if (target.starts_with("yarn") || target.starts_with("kubernetes") ||
      (get_value("kind") == "FlinkDeployment" && get_value("spec.mode") != "standalone"))
    inferred.push_back({"resourcemanager.standalone.start-up-time", "0s", {}});
  return inferred;
}

}  // namespace faultline::import
