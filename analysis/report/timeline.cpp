#include "analysis/report/timeline.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <set>
#include <utility>

#include "analysis/trace/core_time.hpp"
#include "analysis/trace/host_faults.hpp"
#include "analysis/trace/labels.hpp"
#include "sim/core/format.hpp"
#include "sim/core/number_format.hpp"

namespace faultline {
namespace {

constexpr std::size_t max_fault_rows = 8;
constexpr std::size_t shared_row_count = 8;

/// Groups of hosts that one fault affected at the same instant, in time order.
std::vector<std::set<NodeId>> group_faulted_hosts(const EventLog& log) {
  std::vector<std::set<NodeId>> groups;
  std::optional<Seconds> last;
  for (const auto& [time, event] : log.entries) {
    if (const auto* fault = std::get_if<event::FaultInjected>(&event)) {
      if (fault->kind == FaultKind::task_error) continue;
      groups.push_back({fault->host});
      last = time;
    } else if (const auto* change = std::get_if<event::HostChanged>(&event)) {
      if (change->condition == HostCondition::up || change->condition == HostCondition::standby) continue;
      if (std::exchange(last, time) != time) groups.emplace_back();
      groups.back().insert(change->host);
    }
  }
  return groups;
}

/// Row 0 is for job-level events and for the hosts outside the racks.
struct TimelineRows {
  std::vector<std::string> names;
  std::vector<int> sizes;
  IdVector<NodeId, int> row_by_node;
};

/// The nodes affected by each of the first faults get their own row. All other nodes share a few rows.
TimelineRows assign_timeline_rows(std::span<const AnalyzedRun> runs) {
  const Scenario& scenario = runs.front().get_scenario();
  const Cluster& cluster = scenario.cluster;
  TimelineRows rows{{scenario.workload.jobs.size() > 1 ? "jobs" : "job"},
                    {0},
                    IdVector<NodeId, int>(cluster.get_host_count())};
  const auto add_row = [&](std::set<NodeId> nodes, bool are_faulted) {
    std::erase_if(nodes,
                  [&](NodeId node) { return !cluster.is_machine(node) || rows.row_by_node[node] != 0; });
    if (nodes.empty()) return;
    for (const NodeId node : nodes) rows.row_by_node[node] = static_cast<int>(rows.names.size());
    rows.sizes.push_back(static_cast<int>(nodes.size()));
    std::string& name = rows.names.emplace_back(cluster.get_host_name(*nodes.begin()));
    if (nodes.size() > 1)
      name += are_faulted ? std::format(" +{} more", nodes.size() - 1)
                          : " to " + cluster.get_host_name(*nodes.rbegin());
  };

  const auto machine_count = static_cast<std::size_t>(cluster.get_machine_count());
  const bool all_fit = machine_count <= max_fault_rows + shared_row_count;
  for (const AnalyzedRun& run : all_fit ? runs.first(0) : runs) {
    for (std::set<NodeId>& faulted : group_faulted_hosts(run.event_log)) {
      if (rows.names.size() <= max_fault_rows && faulted.size() * 2 <= machine_count)
        add_row(std::move(faulted), true);
    }
  }
  std::map<std::size_t, std::set<NodeId>> groups;
  for (const NodeId node : cluster.get_machines())
    groups[all_fit ? to_index(node) : to_index(node) * shared_row_count / machine_count].insert(node);
  for (auto& [group_index, nodes] : groups) add_row(std::move(nodes), false);
  return rows;
}

constexpr int column_count = Timeline::columns;
constexpr int line_count = Timeline::lines_per_row;
constexpr std::size_t color_count = to_index(ColorRole::idle) + 1;

// By WorkCategory and by RecoveryPhase.
constexpr std::array work_colors{ColorRole::useful, ColorRole::redone, ColorRole::lost,
                                 ColorRole::speculative, ColorRole::abandoned};
constexpr std::array phase_colors{ColorRole::detection, ColorRole::back_off, ColorRole::slots,
                                  ColorRole::restore, ColorRole::down};

/// Builds the panel of one run. Each cell of a row is a stack of its nodes' activities.
class TimelineBuilder {
 public:
  TimelineBuilder(const AnalyzedRun& run, const TimelineRows& rows, Seconds end)
      : run_(run), rows_(rows), column_width_(end / column_count), cells_(rows.names.size() * column_count) {
    for (const auto& [job, node, category, span, cores] : run.work.intervals)
      add_interval(rows.row_by_node[node], work_colors.at(to_index(category)), span, cores);
    for (const auto& [job, phase, span] : run.stalls) add_interval(0, phase_colors.at(to_index(phase)), span);
    for (const auto& [host, condition, span] : find_host_faults(run.event_log)) {
      if (is_down(condition))
        add_interval(rows.row_by_node[host], ColorRole::down, span, rows.row_by_node[host] == 0 ? 1e-3 : 1);
    }
    for (const auto& [time, event] : run.event_log.entries) handle_event(time, event);
  }

  Timeline::Panel build_panel() {
    panel_.name = run_.strategy->name;
    panel_.end = run_.event_log.end / column_width_;
    for (int row = 0; row < std::ssize(rows_.names); ++row) {
      std::array<std::optional<std::size_t>, line_count> open_segments{};  // by line, the last segment
      for (int column = 0; column < column_count; ++column) {
        const std::vector<ColorRole> stack = row == 0 ? make_job_stack(column) : make_node_stack(row, column);
        for (std::size_t line = 0; line < open_segments.size(); ++line) {
          std::optional<std::size_t>& segment = open_segments.at(line);
          if (line >= stack.size() || (segment && panel_.segments[*segment].color != stack[line]))
            segment.reset();
          if (line >= stack.size()) continue;
          if (!segment) {
            segment = panel_.segments.size();
            panel_.segments.push_back(
                {stack[line], (row + 1) * line_count - 1 - static_cast<int>(line), column, column});
          }
          ++panel_.segments[*segment].to;
        }
      }
    }
    return std::move(panel_);
  }

 private:
  struct TimelineCell {
    std::array<double, color_count> amounts{};  ///< in columns, times cores for compute
    double busy = 0;                            ///< in columns, over all tasks

    double operator[](ColorRole color) const { return amounts.at(to_index(color)); }
  };
  TimelineCell& get_cell(int row, int column) { return cells_[row * column_count + column]; }

  void add_interval(int row, ColorRole color, Span span, double weight = 1) {
    const double from = std::max(span.from / column_width_, 0.0);
    const double to = std::min<double>(span.to / column_width_, column_count);
    for (auto column = static_cast<int>(std::min(from, to)); column < to; ++column) {
      const double overlap = std::min<double>(to, column + 1) - std::max<double>(from, column);
      get_cell(row, column).amounts.at(to_index(color)) += overlap * weight;
      if (color <= ColorRole::abandoned) get_cell(row, column).busy += overlap;
    }
  }

  void add_marker(Timeline::MarkerKind kind, int row, Seconds time, const std::string& label) {
    if (time > column_width_ * column_count) return;
    const int column = std::min(static_cast<int>(time / column_width_), column_count - 1);
    // A detection marker here would cover the marker of its fault.
    if (kind == Timeline::MarkerKind::detection &&
        marked_.contains({Timeline::MarkerKind::fault, row, column / 2}))
      return;
    // At most one marker of a kind per two columns, so that they do not overlap.
    if (marked_.emplace(kind, row, column / 2).second)
      panel_.markers.push_back({kind, row, column, std::format("{} at {}", label, format_duration(time))});
  }

  void handle_event(Seconds time, const Event& event) {
    const Cluster& cluster = scenario_.cluster;
    if (const auto* transfer = std::get_if<event::DataTransferred>(&event)) {
      add_interval(rows_.row_by_node[transfer->node], ColorRole::copying, {transfer->since, time});
    } else if (const auto* pause = std::get_if<event::WorkPaused>(&event)) {
      add_interval(0, ColorRole::protection, {pause->since, time},
                   pause->cores / get_parallelism(scenario_.workload.jobs[pause->job], cluster));
    } else if (const auto* fault = std::get_if<event::FaultInjected>(&event)) {
      add_marker(Timeline::MarkerKind::fault, rows_.row_by_node[fault->host], time,
                 std::format("{}{} {}", cluster.get_host_name(fault->host),
                             fault->host_count > 1 ? std::format(" and {} more", fault->host_count - 1) : "",
                             get_fault_verb(fault->kind)));
    } else if (const auto* detection = std::get_if<event::FaultDetected>(&event)) {
      add_marker(Timeline::MarkerKind::detection, rows_.row_by_node[detection->host], time,
                 std::format("the fault of {} was detected", cluster.get_host_name(detection->host)));
    } else if (const auto* repeat = std::get_if<event::LagRepeated>(&event)) {
      for (Seconds at = repeat->since; at < time; at += std::max(repeat->cycle, column_width_))
        add_marker(Timeline::MarkerKind::checkpoint, 0, at, "checkpoint");
    } else if (const auto* counted = std::get_if<event::CounterIncremented>(&event)) {
      if (counted->counter == Counter::checkpoints && counted->increment == 1)
        add_marker(Timeline::MarkerKind::checkpoint, 0, time, "checkpoint");
    }
  }

  /// The longest wait in `column`, if it takes more than `min_share` of it.
  std::optional<ColorRole> find_longest_wait(int column, double min_share) {
    const std::span<const double> waits = get_cell(0, column).amounts;
    const auto longest = std::ranges::max_element(waits.subspan(to_index(ColorRole::protection)));
    return *longest > min_share ? std::optional{static_cast<ColorRole>(longest - waits.begin())}
                                : std::nullopt;
  }

  std::vector<ColorRole> make_job_stack(int column) {
    const std::optional<ColorRole> wait =
        find_longest_wait(column, get_cell(0, column)[ColorRole::protection] > 0 ? 0.25 : 1e-6);
    return wait ? std::vector<ColorRole>(line_count, *wait) : std::vector<ColorRole>{};
  }

  std::vector<ColorRole> make_node_stack(int row, int column) {
    const TimelineCell& node_cell = get_cell(row, column);
    const double nodes = rows_.sizes[row];
    std::vector<ColorRole> stack;
    // The effects of a fault are rounded up, so that one node in hundreds stays visible.
    const auto push_lines = [&](ColorRole color, Fraction share, Fraction min_share) {
      const auto lines = share > min_share ? std::max(1L, std::lround(share * line_count)) : 0;
      stack.insert(stack.end(), std::min<std::size_t>(lines, line_count - stack.size()), color);
    };
    const Fraction down = node_cell[ColorRole::down] / nodes;
    push_lines(ColorRole::down, down, 0.1);
    const std::optional<ColorRole> wait =
        scenario_.workload.jobs.size() == 1 ? find_longest_wait(column, 0.5) : std::nullopt;
    if (wait && wait != ColorRole::down) {
      push_lines(*wait, 1, 0);
      return stack;
    }
    const Fraction busy = std::min(1.0, node_cell.busy / nodes);
    double work = 0;
    for (const ColorRole color : work_colors) work += node_cell[color];
    for (const ColorRole color :
         {ColorRole::lost, ColorRole::redone, ColorRole::abandoned, ColorRole::speculative}) {
      const Fraction min_share =
          color <= ColorRole::lost ? 0.1 / nodes / scenario_.cluster.node.cores : 0.5 / line_count;
      if (node_cell[color] > 0) push_lines(color, busy * node_cell[color] / work, min_share);
    }
    const ColorRole fill_color = node_cell[ColorRole::useful] > 0 ? ColorRole::useful : ColorRole::copying;
    if (node_cell[fill_color] > 1e-6)
      push_lines(fill_color, std::max(down + busy - static_cast<double>(stack.size()) / line_count, 1e-3), 0);
    return stack;
  }

  const AnalyzedRun& run_;
  const Scenario& scenario_ = run_.get_scenario();
  const TimelineRows& rows_;
  Seconds column_width_;
  std::vector<TimelineCell> cells_;
  std::set<std::tuple<Timeline::MarkerKind, int, int>> marked_;
  Timeline::Panel panel_;
};

ChartAxis make_time_axis(Seconds end) {
  constexpr double max_ticks = 10;
  const ChartUnit unit = choose_time_unit(end);
  const double length = end.value() / unit.size;
  const double decade = std::pow(10, std::floor(std::log10(length / max_ticks)));
  const std::array steps{decade, 2 * decade, 5 * decade, 10 * decade};
  const double step = *std::ranges::lower_bound(steps, length / max_ticks);
  ChartAxis axis{std::format("{} from the start", unit.name)};
  for (int tick = 0; tick * step <= length; ++tick)
    axis.ticks.emplace_back(tick * step / length * column_count, format_number(tick * step));
  return axis;
}

}  // namespace

std::string get_color_label(ColorRole color) {
  const auto* const phase = std::ranges::find(phase_colors, color);
  if (phase != phase_colors.end() && color != ColorRole::down)
    return std::string{to_string(static_cast<RecoveryPhase>(phase - phase_colors.begin()))};
  if (const auto* work = std::ranges::find(work_colors, color); work != work_colors.end())
    return std::format("{} work", to_string(static_cast<WorkCategory>(work - work_colors.begin())));
  static const std::map<ColorRole, std::string> others{{ColorRole::copying, "data transfer"},
                                                       {ColorRole::protection, "checkpoint pause"},
                                                       {ColorRole::down, "down"},
                                                       {ColorRole::idle, "idle"}};
  return others.at(color);
}

Timeline draw_timeline(std::span<const AnalyzedRun> runs, Seconds end) {
  const TimelineRows rows = assign_timeline_rows(runs);
  Timeline timeline{{}, make_time_axis(end), rows.names};
  if (std::ranges::max(rows.sizes) > 1)
    timeline.caption =
        "A row of several nodes stacks their activities. Lost and redone work is rounded up so that it stays "
        "visible.";
  std::set<ColorRole> used;
  for (const AnalyzedRun& run : runs) {
    for (const Timeline::Segment& segment :
         timeline.panels.emplace_back(TimelineBuilder{run, rows, end}.build_panel()).segments)
      used.insert(segment.color);
  }
  for (const ColorRole color : used) timeline.legend.emplace_back(color, get_color_label(color));
  return timeline;
}

}  // namespace faultline
