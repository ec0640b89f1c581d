#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/parser/document.hpp"
#include "sim/parser/reader.hpp"

namespace faultline::reading {

/// Parses an Override::value. Throws InputError.
Element parse_override_value(std::string_view text, const SourceLocation& location);

inline constexpr std::string_view storage_path = "cluster.storage.";

/// Finds a list item by index, or by name if it has one (stages and jobs).
const Element* find_item(const Element& list, std::string_view segment);

/// Returns the elements that refer to other files.
std::vector<Element*> find_trace_elements(Element& root);
void replace_traces(Element& root, const TracePathMap& trace_paths);

/// One `--set` as an edit of the document, so that its value is validated like the rest of the file.
class OverrideEdit {
 public:
  /// Throws InputError if the key is neither an engine key nor a path that starts with one of `top_keys`.
  OverrideEdit(const Override& source_override, const std::string& scenario_path, EngineCatalog catalog,
               std::span<const Parameter> top_keys);

  /// Such an edit is deferred until the default strategies, which depend on the other sections, are added.
  bool is_within_strategies() const;
  void apply_override(Element& root) const;

 private:
  [[noreturn]] void throw_error(std::string_view cause,
                                DiagnosticCode code = DiagnosticCode::invalid_value) const;
  [[noreturn]] void reject_key(std::span<const Parameter> top_keys) const;

  void set_path(Element& parent, std::string_view path) const;
  Element& ensure_child(Element& parent, std::string_view segment) const;
  void set_parameter(Element& object, std::span<const Parameter> parameters, std::string_view key) const;

  void set_strategies_path(Element& strategies, std::string_view path) const;
  Element& require_strategy(Element& strategies, std::string_view name) const;
  void set_strategy_key(Element& strategy, std::string_view key) const;
  void update_all_strategies(Element& strategies) const;
  void set_config_key(Element& strategy, std::string_view key) const;
  std::span<const Parameter> get_engine_parameters(const Element& strategy) const;

  std::string key_;
  SourceLocation location_;
  Element value_;
  EngineCatalog catalog_;
};

}  // namespace faultline::reading
