#pragma once

#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/units.hpp"

namespace faultline {

// Charts hold final values and texts, so that the page's script only renders them.

/// The meaning of a color, the same in every chart. The style sheet assigns the colors.
enum class ColorRole : std::uint8_t {
  useful,
  copying,
  redone,
  lost,
  speculative,
  abandoned,
  protection,
  restore,
  detection,
  back_off,
  slots,
  down,
  idle,
};

/// "lost work", "waiting for slots".
std::string get_color_label(ColorRole color);

inline constexpr double seconds_per_hour = 3600;

/// The unit of a chart axis.
struct ChartUnit {
  std::string_view name;
  double size = 1;  ///< in the base unit
};

/// A unit in which times up to `max_time` are small round numbers.
constexpr ChartUnit choose_time_unit(Seconds max_time) {
  if (max_time <= 300_s) return {"seconds", 1};
  if (max_time <= 3 * 3600_s) return {"minutes", 60};
  return max_time <= 4 * 86400_s ? ChartUnit{"hours", 3600} : ChartUnit{"days", 86400};
}

struct ChartAxis {
  std::string title;
  bool is_logarithmic = false;
  std::optional<double> min{};
  std::optional<double> max{};
  std::vector<std::pair<double, std::string>> ticks{};  ///< empty: automatic ticks
};

/// A stacked bar for each label.
struct BarChart {
  struct Series {
    std::string name;
    ColorRole color;
    std::vector<double> values{};
    std::vector<std::string> texts{};
  };
  std::string caption;
  ChartAxis axis;
  std::vector<std::string> labels{};
  std::vector<Series> series{};
};

struct LineChart {
  enum class Shape : std::uint8_t { points, steps, line };
  enum class Highlight : std::uint8_t { none, best, partial };
  struct DataPoint {
    double x;
    double y;
    std::string text{};
    std::optional<std::pair<double, double>> band{};
    Highlight highlight = Highlight::none;
  };
  struct Curve {
    std::string name;
    std::size_t strategy;  ///< selects the color and dash pattern
    std::vector<DataPoint> points{};
  };
  /// A labeled line across the chart.
  struct ReferenceLine {
    std::string label;
    double at;
    bool is_horizontal = false;  ///< `at` is on the y axis
  };
  std::string caption;
  Shape shape;
  ChartAxis x;
  ChartAxis y;
  std::vector<Curve> curves{};
  std::vector<ReferenceLine> reference_lines{};

  /// The points of all curves.
  auto get_points() { return curves | std::views::transform(&Curve::points) | std::views::join; }
};

/// Nodes by time, for several strategies on one axis. Time is divided into columns, and rows into lines.
struct Timeline {
  static constexpr int columns = 400;
  static constexpr int lines_per_row = 4;

  struct Segment {
    ColorRole color;
    int line;
    int from;
    int to;
  };
  enum class MarkerKind : std::uint8_t { fault, detection, checkpoint };
  struct Marker {
    MarkerKind kind;
    int row;
    int column;
    std::string text;
  };
  struct Panel {
    std::string name;
    std::string outcome;
    double end = 0;  ///< in columns; beyond the last one if the run continues
    std::vector<Segment> segments{};
    std::vector<Marker> markers{};
  };
  std::string caption;
  ChartAxis axis;  ///< its ticks are in columns
  std::vector<std::string> rows{};
  std::vector<std::pair<ColorRole, std::string>> legend{};
  std::vector<Panel> panels{};
};

template <class Chart>
concept ChartBlock = requires(const Chart& chart) { chart.caption; };

}  // namespace faultline
