#include "analysis/import/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <streambuf>

#include "analysis/import/json.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/xml.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::import {
namespace {

namespace fs = std::filesystem;

std::string read_head(const std::string& path) {
  std::string head(1U << 16U, '\0');
  reading::read_file_stream(
      path, [&](std::streambuf& stream) { head.resize(stream.sgetn(head.data(), std::ssize(head))); });
  std::string_view text = trim_text(strip_byte_order_mark(head));
  while (text.starts_with("//") || text.starts_with("```"))
    text = trim_text(text.substr(std::min(text.find('\n'), text.size())));
  return std::string{text};
}

FileKind detect_json_kind(JsonView first, const std::string& path) {
  if (first["Event"].has_value()) return FileKind::spark_log;
  if (first["queryId"].has_value() && first["queryStats"].has_value()) return FileKind::trino_query;
  if (first["jobID"].has_value()) return FileKind::rumen_trace;
  if (first["name"].has_value() && first["children"].has_value() && !first["descriptor"].has_value())
    return FileKind::rumen_topology;
  for (const auto& [key, value] : first.get_members()) {
    if (to_lower(key) == "event_type" || (to_lower(key) == "data" && !value.get_items().empty()))
      return FileKind::failure_log;
  }
  if (first["0"]["descriptor"].has_value() || first["descriptor"].has_value())
    reject_file(path, "is Trino EXPLAIN output, which has no run times; import the JSON of /v1/query/ID");
  if (first["workload"].has_value() && first["cluster"].has_value() && !first["observed"].has_value())
    reject_file(path, "is already a scenario; use faultline run");
  reject_file(path, "is JSON, but not a Spark event log, Trino query, Rumen file or failure log");
}

FileKind detect_xml_kind(const std::string& path) {
  const reading::XmlElement root = reading::read_xml(path);
  if (root.name != "platform" && root.name != "configuration")
    root.throw_error("expected Hadoop's <configuration> or SimGrid's <platform>");
  return root.name == "platform" ? FileKind::platform : FileKind::hadoop_xml;
}

std::vector<std::string> split_fields(std::string line) {
  std::ranges::replace_if(
      line, [](char character) { return std::string_view{",;|\t\r\""}.contains(character); }, ' ');
  auto fields = std::ranges::to<std::vector<std::string>>(split_text(line, ' '));
  std::erase(fields, "");
  return fields;
}

/// A SWIM row is a name and five numbers, and no preceding header has failure log column names.
bool is_swim(std::span<const std::string_view> lines) {
  for (const std::string_view line : lines) {
    const std::string lower = to_lower(line);
    const std::vector<std::string> fields = split_fields(lower);
    const auto numbers = std::ranges::count_if(
        fields, [](const std::string& field) { return parse_number(field).has_value(); });
    if (numbers == 0 && contains_any_word(lower, "start fail down node host outage date")) return false;
    if (numbers >= 5 && fields.size() == 6) return true;
  }
  return false;
}

FileKind detect_text_kind(const std::string& head, const std::string& path) {
  const std::string name = to_lower(fs::path{path}.filename().string());
  std::vector<std::string_view> lines = split_lines(head);
  std::erase_if(lines, [](auto line) { return trim_text(line).empty() || trim_text(line).starts_with('#'); });
  if (name.contains(".yaml") || name.ends_with(".yml")) {
    const auto is_storm_key = [](std::string_view line) {
      return is_in_word_list(split_text(trim_text(line), '.').front(), "storm nimbus supervisor topology");
    };
    return name.starts_with("storm") || std::ranges::any_of(lines, is_storm_key) ? FileKind::storm_yaml
                                                                                 : FileKind::flink_yaml;
  }
  const auto is_spark_key = [](std::string_view line) { return trim_text(line).starts_with("spark."); };
  if (name.starts_with("spark-defaults") || std::ranges::any_of(lines, is_spark_key))
    return FileKind::spark_defaults;
  if (name.contains(".properties")) return FileKind::trino_properties;
  if (head.contains("\tio.trino.")) return FileKind::trino_log;

  const auto is_coflow = [](std::string_view line) {
    return line.find_first_not_of("0123456789 .:\r") == std::string_view::npos;
  };
  if (lines.size() > 2 && split_fields(std::string{lines[0]}).size() == 2 && is_coflow(lines[0]) &&
      is_coflow(lines[1]))
    reject_file(path, "is a coflow trace, which has shuffle sizes but no task times, inputs or outputs");
  return is_swim(lines) ? FileKind::swim_trace : FileKind::failure_log;
}

FileKind detect_kind(const std::string& path) {
  const std::string head = read_head(path);
  if (head.empty()) reject_file(path, "is empty");
  if (head.starts_with("Avro-Json")) return FileKind::job_history;
  if (head.starts_with("Avro-Binary") || head.starts_with("\f!!FILE=") || head.starts_with("Meta VERSION="))
    reject_file(
        path, "is job history in Hadoop's binary or older text format; convert it with Rumen's TraceBuilder");
  if (head.starts_with('<') || to_lower(path).ends_with(".xml")) return detect_xml_kind(path);
  if (head.contains('\0') && head.starts_with("PK"))
    reject_file(path, "is a zip archive or a workbook; unpack it, or save the sheet as CSV");
  if (head.contains('\0'))
    reject_file(path,
                "is neither UTF-8 text nor a .gz, .zst or .zstd file; for Spark's lz4, lzf and snappy logs, "
                "set spark.eventLog.compression.codec=zstd");
  const bool is_json =
      head.starts_with('{') ||
      (head.starts_with('[') && trim_text(std::string_view{head}.substr(1)).starts_with('{'));
  if (!is_json || to_lower(path).ends_with(".yaml")) return detect_text_kind(head, path);
  std::optional<FileKind> kind;
  for_each_object(path, [&](JsonView first) { kind = detect_json_kind(first, path); }, {.only_first = true});
  if (!kind) reject_file(path, "is truncated: it ends inside a JSON object");
  return *kind;
}

/// Returns 3 for the rolling log file "events_3_APP".
std::optional<double> parse_part_number(const std::string& path) {
  const std::string name = fs::path{path}.filename();
  return name.starts_with("events_") ? parse_number(split_text(name, '_')[1]) : std::nullopt;
}

/// A compacted part replaces all earlier parts.
void sort_parts(std::vector<std::string>& parts) {
  std::ranges::sort(parts, {},
                    [](const std::string& part) { return std::pair{parse_part_number(part), part}; });
  const auto compacted = std::ranges::find_if(
      parts.rbegin(), parts.rend(), [](const std::string& part) { return part.ends_with(".compact"); });
  if (compacted != parts.rend()) parts.erase(parts.begin(), std::prev(compacted.base()));
  for (std::size_t next = 0; next < parts.size(); ++next) {
    const double expected = next > 0                         ? *parse_part_number(parts[next - 1]) + 1
                            : parts[0].ends_with(".compact") ? *parse_part_number(parts[0])
                                                             : 1;
    if (parse_part_number(parts[next]) != expected)
      reject_file(parts[next], "the preceding part of the rolling log is missing or duplicated");
  }
}

std::vector<std::string> list_directory(const std::string& directory) {
  constexpr std::string_view config_names =
      "flink-conf.yaml config.yaml storm.yaml spark-defaults.conf config.properties "
      "exchange-manager.properties";
  std::vector<std::string> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator{directory, error}) {
    const std::string name = entry.path().filename();
    const bool is_config = is_in_word_list(name, config_names) || name.ends_with("-site.xml");
    if (is_config || parse_part_number(name)) files.push_back(entry.path());
  }
  if (error) reject_file(directory, "cannot open: {}", error.message());
  if (files.empty())
    reject_file(directory, "contains no rolling event log, *-site.xml or any of: {}", config_names);
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> expand_paths(std::span<const std::string> paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (fs::is_fifo(path, ignored)) reject_file(path, "is a pipe, and must be read twice; save it to a file");
    files.append_range(fs::is_directory(path, ignored) ? list_directory(path) : std::vector{path});
  }
  return files;
}

}  // namespace

std::vector<InputSource> find_inputs(std::span<const std::string> paths) {
  std::vector<InputSource> inputs;
  // By the application's directory, or "" for Hadoop's settings.
  std::map<std::string, std::size_t> input_indices;
  for (const std::string& path : expand_paths(paths)) {
    // The newest part of a rolling log may still be empty.
    const FileKind kind =
        parse_part_number(path) && read_head(path).empty() ? FileKind::spark_log : detect_kind(path);
    const bool is_part = kind == FileKind::spark_log && parse_part_number(path);
    std::size_t input_index = inputs.size();
    const std::string key = is_part ? fs::absolute(path).parent_path().string() : "";
    if (is_part || kind == FileKind::hadoop_xml)
      input_index = input_indices.emplace(key, input_index).first->second;
    if (input_index == inputs.size()) inputs.push_back({kind, {}});
    inputs[input_index].paths.push_back(path);
  }
  for (const auto& [directory, input_index] : input_indices) {
    if (!directory.empty()) sort_parts(inputs[input_index].paths);
  }
  return inputs;
}

}  // namespace faultline::import
