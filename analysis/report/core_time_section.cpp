#include <algorithm>
#include <array>
#include <format>

#include "analysis/metrics/overhead.hpp"
#include "analysis/report/sections.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

struct CoreTimePart {
  std::string_view metric;
  ColorRole color;
  std::string_view description;
};

constexpr auto core_time_parts = std::to_array<CoreTimePart>(
    {{"useful_work_s", ColorRole::useful, "compute that contributed to a result"},
     {"lost_work_s", ColorRole::lost, "compute discarded by a recovery"},
     {"speculative_work_s", ColorRole::speculative, "duplicate attempts that did not finish first"},
     {"abandoned_work_s", ColorRole::abandoned, "compute of jobs that failed or got stuck"},
     {"protection_core_s", ColorRole::protection, "checkpoints and stored exchanges"},
     {"detection_core_s", ColorRole::detection, "stalled until a fault was detected"},
     {"back_off_core_s", ColorRole::back_off, "cancellation and restart delays"},
     {"slot_wait_core_s", ColorRole::slots, "a job had too few slots to restart"},
     {"restore_core_s", ColorRole::restore, "redeployment and loading state"},
     {"down_core_s", ColorRole::down, "machines that were down, or an outage of the master or storage"},
     {"idle_core_s", ColorRole::idle, "unused slots, start-up, and waiting for disks and links"}});

}  // namespace

ReportSection make_core_time_section(const ReportContext& context) {
  BarChart bars{"", {"core-hours in an average run"}};
  ReportTable table{{CellRow{"core-hours"}}};
  std::vector<double> cluster_times;
  CellRow totals{"whole cluster"};
  for (const StrategyResult& result : context.results) {
    const double cluster_time = cluster_times.emplace_back(result.get_mean_or_zero("cluster_core_s"));
    if (cluster_time <= 0) return {};
    bars.labels.push_back(result.name);
    table.rows.front().emplace_back(result.name);
    totals.emplace_back(format_number(cluster_time / seconds_per_hour) + " (100%)");
  }
  for (const CoreTimePart& part : core_time_parts) {
    BarChart::Series series{get_color_label(part.color), part.color};
    CellRow row{series.name};
    for (std::size_t strategy = 0; strategy < cluster_times.size(); ++strategy) {
      double core_seconds = context.results[strategy].get_mean_or_zero(part.metric);
      if (core_seconds < cluster_times[strategy] * 1e-9) core_seconds = 0;
      const std::string hours = format_number(series.values.emplace_back(core_seconds / seconds_per_hour));
      const std::string share = format_time_share(core_seconds / cluster_times[strategy]);
      row.emplace_back(core_seconds == 0 ? hours : std::format("{} ({})", hours, share));
      series.texts.push_back(std::format("{} core-hours, {}", hours, share));
    }
    if (std::ranges::max(series.values) == 0) continue;

    table.rows.push_back(std::move(row));
    table.note += std::format("{}: {}. ", series.name, part.description);
    bars.series.push_back(std::move(series));
  }
  table.rows.push_back(std::move(totals));
  const Paragraph scope{
      "Every core of every machine, from the start of a run to its end, whether it succeeded or not."};
  return {"Core time breakdown", {scope, std::move(bars), std::move(table)}};
}

}  // namespace faultline
