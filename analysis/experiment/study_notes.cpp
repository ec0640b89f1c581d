
#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "analysis/experiment/study.hpp"
#include "sim/core/text.hpp"

namespace faultline {
namespace {

constexpr double max_probe_count = 256;

/// Whether `note` reports that a key has no effect although it has one at some of `points`.
bool is_contradicted(const Diagnostic& note, std::span<const Point> points) {
  return note.code == DiagnosticCode::no_effect && !std::ranges::all_of(points, [&](const Point& point) {
           return has_no_effect(point.diagnostics, note.key, note.strategy);
         });
}

/// "where KEY is A or B" if `subset` is a sub-grid, else a count.
std::string describe_subset(std::span<const Axis> axes, std::span<const Point* const> subset,
                            std::size_t point_count) {
  std::vector<std::string> conditions;
  std::size_t subgrid_size = 1;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    std::set<std::string_view> used;
    for (const Point* point : subset) used.insert(point->values[index]);
    subgrid_size *= used.size();
    if (used.size() == axes[index].values.size()) continue;
    std::vector<std::string_view> values(axes[index].values.begin(), axes[index].values.end());
    std::erase_if(values, [&](std::string_view value) { return !used.contains(value); });
    conditions.push_back(std::format("{} is {}", axes[index].key, join_alternatives(values)));
  }
  if (subgrid_size != subset.size()) return std::format("at {} of {} points", subset.size(), point_count);
  return "where " + join_strings(conditions, " and ");
}

/// The valid points of a grid with all choices, or the ends and the middle of each range. None if it is too
/// large.
std::vector<Point> make_probe_points(const Study& study) {
  std::vector<Axis> axes = study.axes;
  for (Axis& axis : axes) {
    if (axis.values.size() > 3 && !axis.get_amounts().empty())
      axis.values = {axis.values.front(), axis.values[axis.values.size() / 2], axis.values.back()};
  }
  if (count_combinations(axes) > max_probe_count) return {};
  std::vector<Point> points;
  for (const std::vector<std::string>& values : list_combinations(axes)) {
    try {
      points.push_back(
          {values, {}, {}, study.source.read_scenario(study.get_point_overrides(values)).diagnostics});
    } catch (const InputError&) {
      continue;  // The search skips such a point too.
    }
  }
  return points;
}

}  // namespace

bool has_no_effect(std::span<const Diagnostic> diagnostics, std::string_view key, std::string_view strategy) {
  return std::ranges::any_of(diagnostics, [&](const Diagnostic& note) {
    return note.code == DiagnosticCode::no_effect && note.key == key && note.strategy == strategy;
  });
}

std::vector<Diagnostic> merge_point_diagnostics(std::span<const Axis> axes, std::span<const Point> points) {
  std::vector<Diagnostic> notes;
  std::vector<std::vector<const Point*>> subsets;  // by note
  for (const Point& point : points) {
    for (const Diagnostic& note : point.diagnostics) {
      const auto index = static_cast<std::size_t>(std::ranges::find(notes, note) - notes.begin());
      if (index == notes.size()) {
        notes.push_back(note);
        subsets.push_back({&point});
      }
      if (subsets[index].back() != &point) subsets[index].push_back(&point);
    }
  }
  for (auto&& [note, subset] : std::views::zip(notes, subsets)) {
    if (subset.size() < points.size())
      note.message += std::format(" ({})", describe_subset(axes, subset, points.size()));
  }
  std::erase_if(notes, [&](const Diagnostic& note) { return is_contradicted(note, points); });
  return notes;
}

std::vector<Diagnostic> get_search_notes(const Study& study) {
  const std::vector<Point> probes = make_probe_points(study);
  std::vector<Diagnostic> notes(std::from_range,
                                std::span{study.base.diagnostics}.first(study.parser_note_count));
  std::erase_if(notes, [&](const Diagnostic& note) {
    return probes.empty() ? note.code == DiagnosticCode::no_effect : is_contradicted(note, probes);
  });
  if (probes.empty()) return notes;
  for (const Diagnostic& note : probes.front().diagnostics) {
    const auto has_note = [&](const Point& probe) { return std::ranges::contains(probe.diagnostics, note); };
    if (std::ranges::all_of(probes, has_note) && !std::ranges::contains(notes, note)) notes.push_back(note);
  }
  return notes;
}

}  // namespace faultline
