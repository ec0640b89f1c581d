#include "analysis/report/fit_report.hpp"

#include <array>
#include <format>
#include <nlohmann/json.hpp>

#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/presets.hpp"

namespace faultline::fit {
namespace {

std::string format_parameters(const FittedDistribution& dist) {
  if (dist.kind == DistributionKind::exponential) return "-";
  if (dist.kind == DistributionKind::lognormal)
    return std::format("sigma {:.3f}, median {}", dist.shape, format_duration_literal(dist.scale));
  return std::format("shape {:.3f}, scale {}", dist.shape, format_duration_literal(dist.scale));
}

ReportSection make_sample_section(std::string_view title, const SampleFit& sample) {
  std::string zeros;
  if (sample.zero_count > 0)
    zeros =
        std::format("; the fits exclude the {} of {} values that are zero", sample.zero_count, sample.count);
  const std::string heading = std::format("{}: mean {}, median {}{}.", title, format_duration(sample.mean),
                                          format_duration(sample.median), zeros);
  if (sample.fits.empty())
    return {heading, {BulletList{{"The values are too few or too similar to fit a distribution."}}}};
  ReportTable table{.rows = {{"  distribution", "parameters", "mean", "AIC", "KS distance", "at 5%"}},
                    .note = std::format("The 95% confidence interval of the Weibull shape is ±{:.3f}.",
                                        sample.get_shape_margin())};
  const FittedDistribution& best = sample.get_best_fit();
  for (const FittedDistribution& dist : sample.fits) {
    table.rows.push_back(
        {"  " + get_distribution_name(dist.kind), format_parameters(dist),
         format_duration_literal(dist.get_mean()),
         &dist == &best ? "best" : std::format("+{:.1f}", dist.compute_aic() - best.compute_aic()),
         std::format("{:.3f}", dist.ks_distance), dist.rejected ? "rejected" : "fits"});
  }
  return {heading, {std::move(table)}};
}

std::string describe_node_rate(const LogFit& fit) {
  if (!fit.node)
    return "Per-node rate: unknown. A log omits the nodes that never failed, so give the number of monitored "
           "nodes with --fleet N.";
  return std::format(
      "Per-node rate, over {} nodes: a failure every {} on average{}.", fit.node->fleet,
      format_duration(fit.node->mtbf),
      fit.node->shape ? std::format(", with a Weibull shape of {:.3f}", *fit.node->shape) : "");
}

std::string describe_bursts(const LogFit& fit) {
  const Bursts& bursts = fit.bursts;
  const std::string prefix = std::format("Bursts (losses at most {} apart): ", format_duration(burst_window));
  if (bursts.count == 0) return prefix + "none.";
  const Fraction share = fit.get_burst_share();
  return prefix +
         std::format(
             "{}, the largest of {}. They contain {} of all losses; independent failures would give {}.{}",
             bursts.count, bursts.largest, format_share(share), format_share(bursts.expected_share),
             share > 2 * bursts.expected_share && bursts.count > 2
                 ? R"( To preserve them, replay the log with {"trace": FILE}.)"
                 : "");
}

}  // namespace

std::string get_distribution_name(DistributionKind dist) {
  constexpr std::array names{"constant", "exponential", "weibull", "lognormal", "uniform"};
  return names.at(to_index(dist));
}

std::string format_distribution(const Distribution& dist) {
  const std::string mean = '"' + format_duration_literal(dist.mean) + '"';
  if (dist.kind == DistributionKind::constant) return std::string{mean};
  return std::format(
      R"({{"dist": "{}", "mean": {}{}{}}})", get_distribution_name(dist.kind), mean,
      dist.kind == DistributionKind::weibull ? std::format(R"(, "shape": {:.3g})", dist.shape) : "",
      dist.kind == DistributionKind::lognormal ? std::format(R"(, "sigma": {:.3g})", dist.sigma) : "");
}

std::string format_fault_entry(const LogFit& fit) {
  Distribution every = fit.gap.distribution;
  std::string target_fields = R"("kind": "crash", "target": "any-node")";
  if (fit.is_correlated) {
    target_fields =
        std::format(R"("kind": "preempt", "target": "any-node", "share": {:.3g})",
                    static_cast<double>(fit.losses) / static_cast<double>(fit.failures) / fit.node->fleet);
  } else if (fit.node) {
    target_fields =
        std::format(R"("kind": "{}", "target": "each-node")", fit.is_availability ? "preempt" : "crash");
    every.mean = fit.node->mtbf;
    // The gaps of a single instance are those of one node.
    if (!fit.is_availability || fit.node->fleet > 1) {
      every.kind = fit.node->shape ? DistributionKind::weibull : DistributionKind::exponential;
      every.shape = fit.node->shape.value_or(1);
    }
  }
  const Distribution duration =
      fit.repair.count > 0 ? fit.repair.distribution : Distribution::make_constant(default_repair_time);
  return std::format("{{{},\n \"every\": {},\n \"duration\": {}}}", target_fields, format_distribution(every),
                     format_distribution(duration));
}

std::string describe_fault_entry(const LogFit& fit) {
  if (fit.is_correlated)
    return "For a cluster that is one spot pool, of which each drop takes the log's mean share";
  if (fit.is_availability)
    return "For a cluster of any size, with independent nodes: the log shows no correlated losses";
  return std::format(
      "{}, with the log's means{}",
      fit.node ? "For a cluster of any size" : "For a cluster as large as the log's",
      fit.repair.count > 0 ? "" : "; the log has no repair times, so the duration is an assumption");
}

Report build_fit_summary(const LogFit& fit, const std::string& path) {
  const std::string summary =
      fit.is_availability
          ? std::format("{} that took {} from a pool of {}", format_count(fit.failures, "drop"),
                        format_count(fit.losses, "instance"), fit.servers)
          : format_count(fit.failures, "failure") +
                (fit.servers > 0 ? " of " + format_count(fit.servers, "node") : "");
  Report report{std::format("{}: {} in {}.", path, summary, format_duration(fit.span))};
  report.sections.push_back(make_sample_section("Time between failures, system-wide", fit.gap));
  if (fit.repair.count > 0) report.sections.push_back(make_sample_section("Repair time", fit.repair));
  report.sections.push_back({{}, {Paragraph{describe_node_rate(fit)}, Paragraph{describe_bursts(fit)}}});
  report.sections.push_back(
      {describe_fault_entry(fit) + R"(. Paste into "faults":)", {Listing{format_fault_entry(fit)}}});
  return report;
}

Report build_presets_summary() {
  Report report{
      R"(Add {"preset": "NAME"} to "faults". With "frequency": 10, its faults occur ten times as often.)"};
  for (const Preset& preset : get_failure_presets()) {
    Listing entries;
    for (const auto& entry : nlohmann::ordered_json::parse(preset.faults))
      entries.text += "  " + entry.dump() + '\n';
    const Paragraph summary{.text = std::string{preset.summary}, .label = std::format("{}: ", preset.name)};
    report.sections.push_back({{}, {summary, BulletList{{std::string{preset.source}}}, entries}});
  }
  return report;
}

}  // namespace faultline::fit
