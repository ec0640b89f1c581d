#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "sim/core/text.hpp"
#include "sim/parser/logs/headings.hpp"
#include "sim/parser/logs/log_table.hpp"

namespace faultline::logs {
namespace {

/// `recovered` ends a failure in a table of events, but is the status of a ticket in a table of outages.
enum class StateWord : std::uint8_t { down, up, recovered, irrelevant, unknown };

StateWord classify_word(std::string_view cell) {
  // Indexed by StateWord.
  constexpr std::array word_lists{
      "faultstart start down fail failed failure crash crashed offline lost notready remove removed "
      "unavailable unreachable unhealthy notresponding dead firing",
      "up online ok ready available reachable healthy alive idle alloc allocated mix mixed running",
      "faultend end repair repaired recover recovered recovery restored resolved cleared resumed add added",
      "maintenance maint planned plannedmaintenance scheduledmaintenance plannedoutage success succeeded"};
  const auto words = split_other_words(cell, "node host server machine instance is went back");
  const auto has_state_word = std::bind_front(is_in_word_list, join_strings(words, ""));
  return static_cast<StateWord>(std::ranges::find_if(word_lists, has_state_word) - word_lists.begin());
}

class RowClassifier {
 public:
  explicit RowClassifier(LogTable& table) : table_(table), options_(table.options), sheet_(table.sheet) {}

  void classify_all_rows() {
    Column& column = table_.columns.state;
    if (!options_.state_column) find_state_column();
    if (!column && options_.down_state)
      sheet_.reject_table("down_state requires a state column; select one with {}",
                          format_option_hint("state_column"));
    table_.states.assign(sheet_.rows.size(), RowState::failed);
    if (!column) return;
    const std::vector<StateWord> words = read_words(*column);
    table_.kind = find_kind(words);
    if (table_.kind == TableKind::events && !options_.state_column) reject_ticket_statuses(words);
    for (const auto& [row, word, state] : std::views::zip(sheet_.rows, words, table_.states))
      state = get_state(row, word);
    if (std::ranges::count(table_.states, RowState::failed) == std::ssize(words) && !options_.state_column)
      column.reset();
  }

 private:
  /// Finds the state column by its values if its heading is not recognized.
  void find_state_column() {
    if (table_.columns.state && has_states(*table_.columns.state)) return;
    for (const std::size_t column : table_.columns.unused) {
      const bool is_flag =
          is_boolean_column(sheet_, column) && (find_down_value(column) || are_intervals_alternating(column));
      if (!is_flag && !has_states(column)) continue;
      table_.columns.state = column;
      return;
    }
  }

  bool has_states(std::size_t column) const {
    if (classify_word(sheet_.get_first_value(column)) == StateWord::unknown) return false;
    const std::vector<std::string_view> values = sheet_.get_values(column);
    return std::ranges::contains(values, StateWord::down, classify_word) &&
           std::ranges::contains(values, StateWord::up, classify_word);
  }

  /// Returns the boolean value that means down, if the heading determines it.
  std::optional<bool> find_down_value(std::size_t column) const {
    const std::string& heading = sheet_.get_heading(column);
    if (has_only_words(heading, "is node host")) return std::nullopt;
    if (has_only_words(heading, "is node host down offline unavailable failed failure")) return true;
    if (has_only_words(heading,
                       "is node host up online available availability alive healthy ready planned scheduled"))
      return false;
    return std::nullopt;
  }

  /// The node, start and index of each row.
  std::vector<std::tuple<std::string, Seconds, std::size_t>> sort_rows_by_node() const {
    std::vector<std::tuple<std::string, Seconds, std::size_t>> rows;
    rows.reserve(sheet_.rows.size());
    for (std::size_t row = 0; row < sheet_.rows.size(); ++row)
      rows.emplace_back(get_node_key(table_, sheet_.rows[row]), table_.starts[row], row);
    std::ranges::sort(rows);
    return rows;
  }

  /// In a list of tickets, each "resolved" row is a failure of its own, so it seldom follows a "failed" one.
  void reject_ticket_statuses(const std::vector<StateWord>& words) const {
    std::map<std::string, int> open_counts;
    std::ptrdiff_t unpaired_count = 0;
    for (const auto& [node, start, row] : sort_rows_by_node()) {
      int& open_count = open_counts[node];
      if (words[row] == StateWord::down) ++open_count;
      if (words[row] != StateWord::recovered) continue;
      unpaired_count += open_count == 0 ? 1 : 0;
      open_count = std::max(open_count - 1, 0);
    }
    if (unpaired_count < 3 || 3 * unpaired_count < std::ranges::count(words, StateWord::recovered)) return;
    sheet_.reject_table(
        "column {} has {} recoveries with no preceding failure, so it may be a ticket status; count every "
        "row with {}, or pair the rows with --state-column NAME",
        sheet_.quote_heading(table_.columns.state.value()), unpaired_count,
        format_option_hint("state_column", "none"));
  }

  /// Whether most rows of a node start at the end of its previous row and differ from it in `column`.
  bool are_intervals_alternating(std::size_t column) const {
    const auto rows = sort_rows_by_node();
    int net_votes = 0;
    for (const auto& [previous, next] : rows | std::views::pairwise) {
      const auto& [node, start, row] = previous;
      const auto& [next_node, next_start, next_row] = next;
      if (node != next_node) continue;
      const Seconds gap = next_start - start - table_.durations[row].value_or(Seconds::make_unlimited());
      const bool has_changed = sheet_.rows[row].get_cell(column) != sheet_.rows[next_row].get_cell(column);
      net_votes += std::abs(gap.value()) <= 1 && has_changed ? 1 : -1;
    }
    return net_votes > 0;
  }

  /// In availability intervals, 0 means down. This is assumed only if the nodes are then up most of the time.
  bool infer_down_value(std::size_t column) const {
    if (const auto value = find_down_value(column)) return *value;
    Seconds excess_of_ones;
    for (const auto& [row, duration] : std::views::zip(sheet_.rows, table_.durations))
      excess_of_ones += duration.value_or(0_s) * (parse_boolean(row.get_cell(column)) == true ? 1 : -1);
    if (excess_of_ones.is_positive() && are_intervals_alternating(column)) return false;
    sheet_.reject_table(
        "column {} is boolean, and either value could mean down; choose with {}, or ignore it with "
        "--state-column none",
        sheet_.quote_heading(column), format_option_hint("down_state", sheet_.get_first_value(column)));
  }

  std::vector<StateWord> read_words(std::size_t column) const {
    using enum StateWord;
    const bool is_boolean = is_boolean_column(sheet_, column);
    const bool down_value = is_boolean && !options_.down_state && infer_down_value(column);
    // A row with no failure, as in a daily record of each disk, is not a return to service.
    const StateWord boolean_up =
        has_word(sheet_.get_heading(column), "failed failure planned scheduled") ? irrelevant : up;
    std::vector<StateWord> words;
    for (const Row& row : sheet_.rows) {
      const std::string_view cell = row.get_cell(column);
      StateWord word = classify_word(cell);
      if (is_boolean && !options_.down_state && !parse_boolean(cell)) {
        sheet_.reject_cell(row, column, "is not a boolean; correct it, or list the failure states with {}",
                           format_option_hint("down_state", "VALUE,VALUE"));
      }
      if (is_boolean && parse_boolean(cell))
        word = !options_.down_state && parse_boolean(cell) == down_value ? down : boolean_up;
      if (options_.down_state && word != up && word != recovered) word = irrelevant;
      words.push_back(is_down_state(options_, cell) ? down : word);
    }
    return words;
  }

  TableKind find_kind(const std::vector<StateWord>& words) const {
    using enum StateWord;
    const auto contains_word = [&](StateWord word) { return std::ranges::contains(words, word); };
    const bool has_returns = contains_word(up) || contains_word(recovered);
    if (!table_.columns.has_durations())
      return contains_word(down) && has_returns ? TableKind::events : TableKind::outages;
    // In a table of outages with each node's present status, the rows that say "down" have no end.
    for (const auto& [word, duration] : std::views::zip(words, table_.durations)) {
      if (word == down && duration) return contains_word(up) ? TableKind::intervals : TableKind::outages;
    }
    return TableKind::outages;
  }

  RowState get_state(const Row& row, StateWord word) const {
    if (word == StateWord::down) return RowState::failed;
    if (word == StateWord::irrelevant) return RowState::irrelevant;
    if (table_.kind == TableKind::outages)
      return options_.down_state ? RowState::irrelevant : RowState::failed;
    if (word != StateWord::unknown) return RowState::up;
    sheet_.reject_cell(row, table_.columns.state.value(),
                       "is not a known down or up state; list the failure states with {}",
                       format_option_hint("down_state", "VALUE,VALUE"));
  }

  LogTable& table_;
  const LogOptions& options_;
  const Sheet& sheet_;
};

}  // namespace

void classify_rows(LogTable& table) { RowClassifier{table}.classify_all_rows(); }

bool is_down_state(const LogOptions& options, std::string_view value) {
  return options.down_state &&
         std::ranges::any_of(split_text(*options.down_state, ','), std::bind_front(matches_value, value));
}

}  // namespace faultline::logs
