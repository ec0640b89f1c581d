#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/import/draft.hpp"
#include "analysis/import/importer.hpp"
#include "sim/parser/logs/failure_log.hpp"

namespace faultline::import {

enum class FileKind : std::uint8_t {
  spark_log,
  trino_query,
  rumen_trace,
  rumen_topology,
  job_history,
  swim_trace,
  hadoop_xml,
  flink_yaml,
  storm_yaml,
  spark_defaults,
  trino_properties,
  trino_log,
  platform,
  failure_log
};

struct InputSource {
  FileKind kind;
  /// Several paths for a rolling event log or for Hadoop's settings, which are read together.
  std::vector<std::string> paths;
};

/// Detects each file's kind from its contents, and selects the files of each directory by name. Throws
/// InputError with the cause if a file cannot be imported.
std::vector<InputSource> find_inputs(std::span<const std::string> paths);

/// The jobs that --job selects, by their source system's numbers or ids. Empty selects all.
using JobSelection = std::span<const std::string>;

// Each adds to `draft`, and throws InputError with the file's path.

/// `parts` are the files of one application, in order.
void import_spark_log(std::span<const std::string> parts, JobSelection selection, ScenarioDraft& draft);
void import_trino_query(const std::string& path, ScenarioDraft& draft);
void import_trino_properties(const std::string& path, ScenarioDraft& draft);
/// Takes only the release from a server's log.
void import_trino_log(const std::string& path, ScenarioDraft& draft);
void import_rumen_trace(const std::string& path, JobSelection selection, ScenarioDraft& draft);
void import_rumen_topology(const std::string& path, ScenarioDraft& draft);
void import_job_history(const std::string& path, ScenarioDraft& draft);

/// Reads a log, and checks the fleet size against it. Throws InputError.
logs::FailureLog load_failure_log(const std::string& path, const FailureLogOptions& options);
/// Adds a fault for a cluster of `node_count` nodes: fitted distributions, or a replay if requested or if no
/// fit applies.
void import_failure_log(const std::string& path, const logs::FailureLog& log, const ImportOptions& options,
                        int node_count, ScenarioDraft& draft);

}  // namespace faultline::import
