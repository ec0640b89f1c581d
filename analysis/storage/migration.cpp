#include "analysis/storage/format.hpp"

#include <format>

#include "sim/parser/overrides.hpp"

namespace faultline {
namespace {

void disable_failure_log_filters(ScenarioSource& source) {
  reading::Element root =
      reading::parse_document(source.text, SourceLocation::make_at_file_start(source.path));
  for (const Override& change : source.overrides) {
    if (change.key.starts_with("faults"))
      reading::OverrideEdit{change, source.path, source.engines.get_catalog(),
                            get_scenario_sections().front().parameters}
          .apply_override(root);
  }
  const reading::Element* faults = root.find_child("faults");
  for (std::size_t entry = 0; faults != nullptr && entry < faults->children.size(); ++entry) {
    const reading::Element* trace = faults->children[entry].find_child("trace");
    if (trace == nullptr || trace->kind == reading::Element::Kind::null) continue;
    source.overrides.push_back({std::format("faults.{}.repeats", entry), "each"});
    source.overrides.push_back({std::format("faults.{}.longest_gap", entry), "100y"});
  }
}

}  // namespace

void migrate_manifest(Manifest& manifest) {
  manifest.source.checks = ValidationMode::model_only;
  if (manifest.version == "0.1.0") disable_failure_log_filters(manifest.source);
}

}  // namespace faultline
