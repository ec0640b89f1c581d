#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/import/draft.hpp"
#include "sim/scenario/catalog.hpp"

namespace faultline::import {

// Each returns a file's settings in order, and throws InputError with the file and line.

/// Java's properties format, which Spark and Trino use.
std::vector<Setting> read_properties(const std::string& path);
/// Nested keys are joined by dots. A list is read only if an engine of `catalog` takes one for its key.
std::vector<Setting> read_yaml(const std::string& path, EngineCatalog catalog);
/// The release and the kind of cluster that `settings`, read from the Flink file at `path`, imply.
std::vector<Setting> infer_flink_settings(const std::string& path, const std::vector<Setting>& settings);
/// Reads all `paths` together, since one may finalize or reference another's keys. Variables are expanded.
std::vector<Setting> read_hadoop_xml(std::span<const std::string> paths);

/// Sets `draft.engines` and `draft.storage`. Adds a note for each recovery-related key that is skipped.
void map_settings(ScenarioDraft& draft, EngineCatalog catalog);
void report_used_keys(ScenarioDraft& draft);

// Free text may contain a secret, so an import copies only recognized values.

/// Returns a text that is equivalent to `value` for the model, built only from constants and numbers. Throws
/// InputError, without the value, if `value` does not have the format of Parameter::text_use.
std::string redact_text(const Parameter& parameter, std::string_view value);

/// Whether the key is a text that holds a size or a percentage.
inline bool is_size_or_percentage(const Parameter& parameter) {
  return parameter.type == ValueType::text && parameter.bare_unit == "B";
}

/// Like parse_value(), but error messages omit `value`.
Value parse_private_value(const Parameter& parameter, std::string_view value);

/// Whether `text` is non-empty and contains only digits and underscores.
bool is_numeric_id(std::string_view text);

}  // namespace faultline::import
