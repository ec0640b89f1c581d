#include <algorithm>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/import/inputs.hpp"
#include "analysis/import/settings/settings.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"

namespace faultline::import {
namespace {

/// Release 484 pads the number, and may surround it with a terminal's colour codes.
std::string parse_logged_release(std::string_view text) {
  text = trim_text(text);
  while (text.starts_with('\x1b') && text.contains('m')) text = trim_text(text.substr(text.find('m') + 1));
  return std::string{text.substr(0, text.find('\x1b'))};
}

}  // namespace

void import_trino_properties(const std::string& path, ScenarioDraft& draft) {
  std::vector<Setting> settings = read_properties(path);
  const auto is_detector_key = [](const Setting& setting) {
    return setting.key.starts_with("failure-detector.");
  };
  if (std::ranges::any_of(settings, is_detector_key) &&
      !std::ranges::contains(settings, "discovery.type", &Setting::key)) {
    // It goes first, so that the exact release in a query or a log overrides it.
    std::vector<Setting>& logged = draft.logged[SourceSystem::trino];
    logged.insert(logged.begin(), {"trino.version", "476", path});
    draft.add_note(path,
                   "its failure-detector keys imply a release before 477; unless a query or a server log "
                   "gives it, 476 is assumed");
  }
  draft.configured[SourceSystem::trino].append_range(std::move(settings));
}

void import_trino_log(const std::string& path, ScenarioDraft& draft) {
  constexpr std::string_view label = "Trino version:";
  std::optional<std::string> release;
  reading::read_file_stream(path, [&](std::streambuf& buffer) {
    std::istream stream{&buffer};
    for (std::string line; std::getline(stream, line);) {
      if (const std::size_t offset = line.find(label); offset != std::string::npos)
        release = parse_logged_release(std::string_view{line}.substr(offset + label.size()));
    }
  });
  if (!release)
    reject_file(path, "is a Trino server log, but has no \"{}\" line, which is logged at start-up", label);
  draft.logged[SourceSystem::trino].push_back({"trino.version", *release, path});
}

}  // namespace faultline::import
