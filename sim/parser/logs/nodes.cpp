#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <format>

#include "sim/core/format.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/logs/cells.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::logs {
namespace {

constexpr std::string_view plural_node_words =
    "nodes hosts servers machines instances workers vms computers systems nnodes numnodes numhosts";
constexpr std::string_view node_words = "node host server machine instance worker vm";
constexpr std::string_view loss_words =
    "affected impacted impact involved hit failed down lost offline crashed unavailable preempted rebooted";

bool has_only_count_words(std::string_view heading) {
  constexpr std::string_view count_words =
      "count cnt nodecount hostcount qty quantity failures failure number num no n nr of";
  return has_only_words(heading,
                        std::format("{} {} {} {}", node_words, plural_node_words, loss_words, count_words));
}

/// Converts "Host(s) affected" to "Hosts affected".
std::string expand_plural(const std::string& heading) { return boost::replace_all_copy(heading, "(s)", "s"); }

/// Parses "3", "3 nodes", "3 of 20" and "3/20".
std::optional<double> parse_node_count(std::string_view cell) {
  const std::size_t end = std::min(cell.find_first_of(" /"), cell.size());
  const std::string_view rest = trim_text(cell.substr(end));
  const bool is_ratio = (rest.starts_with('/') && is_digits(trim_text(rest.substr(1)))) ||
                        (rest.starts_with("of ") && is_digits(rest.substr(3)));
  const bool is_count = rest.empty() || is_ratio || has_only_count_words(rest);
  return is_count ? parse_number(cell.substr(0, end)) : std::nullopt;
}

/// Integers under a heading such as "Outage size" may or may not be node counts.
void report_possible_count(LogTable& table) {
  const Sheet& sheet = table.sheet;
  for (const std::size_t column : table.columns.unused) {
    const std::string& heading = sheet.get_heading(column);
    if ((has_word(heading, "affected impacted size radius many nodes hosts") ||
         has_only_words(heading, "n")) &&
        sheet.matches_majority(column, is_digits)) {
      table.add_warning("column {} is ignored; if it counts failed nodes, use {}",
                        sheet.quote_heading(column), format_option_hint("count_column"));
    }
  }
}

bool is_count_heading(std::string_view heading) {
  if (has_word(heading, plural_node_words)) {
    const bool is_size = has_word(heading, "total cluster fleet size up available healthy remaining");
    return !find_heading_unit(heading) && (has_word(heading, loss_words) || !is_size);
  }
  return has_only_count_words(heading) &&
         (has_word(heading, "count cnt nodecount hostcount qty quantity failures") ||
          (has_word(heading, "affected impacted") && !has_word(heading, node_words)) ||
          (has_word(heading, "number num") && has_only_words(heading, "number num failed down lost") &&
           has_word(heading, loss_words)));
}

/// "/dev/md0", "sdb", "nvme0n1" or "gpu3".
bool is_device_name(std::string_view cell) {
  const std::size_t digit = cell.find_first_of(digit_characters);
  return cell.starts_with("/dev/") || (cell.starts_with("sd") && cell.size() <= 4) ||
         (digit <= 4 && !cell.contains(' ') &&
          is_in_word_list(to_lower(cell.substr(0, digit)), "nvme gpu disk dimm eth ib mlx"));
}

/// A cluster size is nearly constant, whereas some failures affect only a few nodes.
bool may_be_cluster_size(const Sheet& sheet, std::size_t column) {
  const auto [min_count, max_count] =
      std::ranges::minmax(sheet.get_values(column) | std::views::transform([](std::string_view cell) {
                            return parse_node_count(cell).value_or(0);
                          }));
  return min_count > 1 && 2 * min_count > max_count;
}

std::string qualify_node_name(const LogTable& table, const Row& row, std::string_view name) {
  // A double has 15 significant digits, so longer identifiers are compared as text.
  const auto number = name.size() <= 15 ? parse_number(name) : std::nullopt;
  std::string key = number ? format_exact(*number) : to_lower(name);
  if (table.columns.system) key += '\n' + to_lower(row.get_cell(*table.columns.system));
  if (!number) return key;
  for (const std::size_t column : table.columns.locations) key += '\n' + to_lower(row.get_cell(column));
  return key;
}

/// Splits at the separators that are outside brackets.
std::vector<std::string_view> split_node_list(std::string_view list, std::string_view separators) {
  std::vector<std::string_view> names;
  bool is_in_brackets = false;
  for (std::size_t index = 0, begin = 0; index <= list.size(); ++index) {
    if (index < list.size()) {
      is_in_brackets = list[index] == '[' || (is_in_brackets && list[index] != ']');
      if (is_in_brackets || !separators.contains(list[index])) continue;
    }
    if (const std::string_view name = trim_text(list.substr(begin, index - begin)); !name.empty())
      names.push_back(name);
    begin = index + 1;
  }
  return names;
}

/// "n1, n2" and "n1 n2" are lists. "Rack 1, Node 3" and "db server" are one name each.
std::vector<std::string_view> split_node_names(std::string_view cell) {
  const auto has_space = [](std::string_view name) { return name.contains(' '); };
  const auto get_prefix = [](std::string_view name) {
    return name.substr(0, name.find_first_of("0123456789["));
  };
  std::vector<std::string_view> names = split_node_list(cell, ",;|\n");
  if (std::ranges::none_of(names, has_space)) return names;
  const auto have_one_prefix = [&] {
    return std::ranges::all_of(names, [&](std::string_view name) {
      return get_prefix(name) == get_prefix(names.front()) && get_prefix(name) != name;
    });
  };
  if (names.size() > 1 && have_one_prefix()) return names;
  names = split_node_list(cell, ",;|\n ");
  return have_one_prefix() ? names : std::vector{cell};
}

/// Removes the brackets and quotes of a list literal such as "['n1', 'n2']".
std::string unwrap_node_list(std::string_view cell) {
  const bool is_wrapped = cell.starts_with('[') && cell.find(']') == cell.size() - 1 &&
                          cell.find_first_not_of("[]0123456789,- ") != std::string_view::npos;
  std::string list{cell};
  if (is_wrapped)
    std::erase_if(list, [](char character) { return std::string_view{"[]'\""}.contains(character); });
  return list;
}

constexpr std::size_t max_list_size = 100'000;

/// Expands Slurm's host list syntax, as in "r[1-2]n[01-04]". Empty if a range is invalid.
std::vector<std::string> expand_node_name(std::string_view pattern) {
  std::vector<std::string> names{""};
  for (std::size_t open = 0; (open = pattern.find('[')) != std::string_view::npos;) {
    const std::size_t close = pattern.find(']', open);
    if (close == std::string_view::npos) break;
    const std::string_view ranges = pattern.substr(open + 1, close - open - 1);
    if (ranges.find_first_not_of("0123456789,- ") != std::string_view::npos) break;
    const std::vector<std::string> numbers = expand_ranges(ranges);
    if (names.size() * numbers.size() > max_list_size) return {};
    std::vector<std::string> expanded_names;
    for (const auto& [name, number] : std::views::cartesian_product(names, numbers))
      expanded_names.push_back(std::format("{}{}{}", name, pattern.substr(0, open), number));
    names = std::move(expanded_names);
    pattern.remove_prefix(close + 1);
  }
  for (std::string& name : names) name += pattern;
  return names;
}

}  // namespace

bool is_count_column(const Sheet& sheet, std::size_t column) {
  return is_count_heading(expand_plural(sheet.get_heading(column))) &&
         sheet.matches_majority(column,
                                [](std::string_view cell) { return parse_node_count(cell).has_value(); });
}

Column find_node_list_column(const LogTable& table) {
  for (const std::size_t column : table.columns.unused) {
    const std::string heading = expand_plural(table.sheet.get_heading(column));
    if (has_word(heading, plural_node_words) && has_word(heading, loss_words) &&
        has_only_count_words(heading) && has_digit(table.sheet.get_first_value(column)) &&
        !is_count_column(table.sheet, column))
      return column;
  }
  return std::nullopt;
}

Column find_count_column(LogTable& table) {
  const Sheet& sheet = table.sheet;
  std::vector<std::size_t> candidates = table.columns.unused;
  std::erase_if(candidates, [&](std::size_t column) { return !is_count_column(sheet, column); });
  const auto counts_losses = [&](std::size_t index) {
    return has_word(sheet.get_heading(index), loss_words);
  };
  if (std::ranges::any_of(candidates, counts_losses)) std::erase_if(candidates, std::not_fn(counts_losses));
  if (candidates.empty()) {
    if (!table.columns.node) report_possible_count(table);
    return std::nullopt;
  }
  const std::size_t column = candidates.front();
  // If there is a node column, a heading of only "Affected" may count jobs or users.
  const std::string& heading = sheet.get_heading(column);
  const bool mentions_nodes = has_word(heading, node_words) || has_word(heading, plural_node_words);
  if (table.columns.node && (!counts_losses(column) || !mentions_nodes)) {
    // If there is a system column, this column is the size of each system.
    if (!table.columns.system && !may_be_cluster_size(sheet, column)) {
      table.add_warning(
          "column {} is ignored because each row names its node; if it counts failed nodes, use {}",
          sheet.quote_heading(column), format_option_hint("count_column"));
    }
    return std::nullopt;
  }
  const bool is_certain = counts_losses(column) || (has_only_count_words(expand_plural(heading)) &&
                                                    !may_be_cluster_size(sheet, column));
  if (candidates.size() > 1 || !is_certain) {
    sheet.reject_table(
        "column {} could be the failed node count or the cluster size; choose with {} or --count-column none",
        sheet.quote_heading(column), format_option_hint("count_column"));
  }
  return column;
}

void find_device_columns(LogTable& table) {
  constexpr std::string_view device_words =
      "device dev disk drive hdd ssd nvme osd volume gpu accelerator card dimm cpu socket nic port psu fan "
      "component part fru serial sn wwn uuid slot bay pci bus enclosure module resource gpuid diskid "
      "deviceid serialnumber interface adapter hca lun mount mountpoint blade unit item equipment asset vm "
      "instance container pod";
  constexpr std::string_view location_words = "rack cabinet chassis site datacenter dc region";
  LogColumns& columns = table.columns;
  for (const std::size_t column : columns.unused) {
    const std::string& heading = table.sheet.get_heading(column);
    if (has_word(heading, location_words)) columns.locations.push_back(column);
    if (has_word(heading, location_words) || has_word(heading, device_words) ||
        table.sheet.matches_majority(column, is_device_name))
      columns.devices.push_back(column);
  }
}

std::string get_node_key(const LogTable& table, const Row& row) {
  const std::string_view cell = table.columns.node ? row.get_cell(*table.columns.node) : "";
  return cell.empty() ? "" : qualify_node_name(table, row, cell);
}

std::string get_device_key(const LogTable& table, const Row& row) {
  std::string key;
  for (const std::size_t column : table.columns.devices) key += to_lower(row.get_cell(column)) + '\n';
  return key;
}

std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split_text(ranges, ',')) {
    const std::vector<std::string_view> bounds = split_text(trim_text(range), '-');
    const auto is_bound = [](std::string_view bound) { return is_digits(bound) && bound.size() < 10; };
    if (bounds.size() > 2 || !std::ranges::all_of(bounds, is_bound)) return {};
    const std::size_t first = std::stoul(std::string{bounds.front()});
    const std::size_t last = std::stoul(std::string{bounds.back()});
    if (last < first || numbers.size() + last - first > max_list_size) return {};
    for (std::size_t number = first; number <= last; ++number)
      numbers.push_back(std::format("{:0{}}", number, bounds.front().size()));
  }
  return numbers;
}

std::vector<std::string> read_node_keys(const LogTable& table, const Row& row) {
  if (!table.columns.node || row.get_cell(*table.columns.node).empty()) return {};
  const std::size_t column = *table.columns.node;
  const std::string_view cell = row.get_cell(column);
  if (cell == "*" || (has_word(cell, "all multiple several") &&
                      has_only_words(cell, std::format("all multiple several {}", plural_node_words)))) {
    if (table.columns.count) return {};
    table.sheet.reject_cell(
        row, column,
        R"(does not give the failed node count; list the nodes, or add a column "Nodes affected")");
  }
  std::vector<std::string> keys;
  const std::string list = unwrap_node_list(cell);
  for (const std::string_view pattern : split_node_names(list)) {
    const std::vector<std::string> names = expand_node_name(pattern);
    if (names.empty() || keys.size() + names.size() > max_list_size)
      table.sheet.reject_cell(row, column, "is not a list of at most {} nodes, such as n[01-04,07]",
                              max_list_size);
    for (const std::string& name : names) keys.push_back(qualify_node_name(table, row, name));
  }
  return keys;
}

int read_node_count(const LogTable& table, const Row& row, int named_count) {
  const Column column = table.columns.count;
  if (!column || (row.get_cell(*column).empty() && named_count > 0)) return std::max(named_count, 1);
  const std::string_view cell = row.get_cell(*column);
  const auto count = parse_node_count(cell);
  const bool may_group_thousands = cell.size() > 4 && cell[cell.size() - 4] == '.';
  if (!count || may_group_thousands || *count < 0 || *count > limits::machines ||
      *count != std::floor(*count))
    table.sheet.reject_cell(row, *column, "is not an integer node count from 0 to {}", limits::machines);
  if (*count > 0 && *count < named_count)
    table.sheet.reject_cell(row, *column, "is less than the {} nodes listed in the row", named_count);
  return static_cast<int>(*count);
}

void check_total_node_count(const Sheet& sheet, std::size_t node_count) {
  if (node_count > limits::logged_failures)
    throw InputError{
        SourceLocation::make_in_file(sheet.path, sheet.headings.line),
        std::format("the total node count of all rows is over the limit of {}", limits::logged_failures),
        DiagnosticCode::limit_exceeded};
}

}  // namespace faultline::logs
