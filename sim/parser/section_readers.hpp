#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/parser/entry.hpp"
#include "sim/parser/reader.hpp"

// The readers of a scenario's sections. Each throws InputError.
namespace faultline::reading {

Section get_distribution_section();

Cluster read_cluster(const Entry& entry, const ScenarioDocument& document, std::vector<Diagnostic>& warnings);
std::span<const Parameter> get_storage_parameters();
std::vector<Section> get_cluster_sections();

/// Reads one job's stages and sorts them topologically. If `stream` is not null, sets its daily profile.
IdVector<StageId, Stage> read_stages(const Entry& list, Stream* stream = nullptr);
std::vector<Section> get_stage_sections();

struct StreamKeys {
  std::optional<Bytes> record_size;
  Seconds record_time;
  double selectivity = 1;
  Seconds retention;
  Bandwidth state_change;
};

/// Sets the total work and bytes of the last of `stages` from its input records. A source stage also sets the
/// daily profile of `stream`.
void compute_stream_totals(IdVector<StageId, Stage>& stages, const Fields& fields, const StreamKeys& keys,
                           Stream& stream);

Workload read_workload(const Entry& entry, const ScenarioDocument& document);
std::vector<Section> get_workload_sections();
/// Returns a time far above any plausible completion time, so that only a run with no progress is stuck.
Seconds compute_default_horizon(const Cluster& cluster, const Workload& workload);

/// Appends one entry of `faults` to `file`, whose cluster, workload, horizon and validation mode must be set.
/// A preset may expand to several faults.
void read_fault(const Entry& entry, const ScenarioDocument& document, ScenarioFile& file);
Section get_fault_section();

}  // namespace faultline::reading
