#pragma once

#include <format>
#include <functional>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/core/input_error.hpp"
#include "sim/parser/document.hpp"
#include "sim/scenario/parameter.hpp"

namespace faultline::reading {

/// An element and its path in the document. Errors are thrown as InputError with its location and path.
class Entry {
 public:
  explicit Entry(const Element& element, std::string path = {})
      : element_(&element), path_(std::move(path)) {}

  const Element& get_element() const { return *element_; }
  const std::string& get_key() const { return element_->key; }
  const SourceLocation& get_location() const { return element_->location; }
  bool is_null() const { return element_->kind == Element::Kind::null; }
  bool is_list() const { return element_->kind == Element::Kind::list; }
  bool is_object() const { return element_->kind == Element::Kind::object; }

  const std::string& get_text() const;
  std::vector<Entry> get_items() const { return get_children(Element::Kind::list); }
  /// Returns the items of a list, which must not be empty, or the entry itself if it is not a list.
  std::vector<Entry> get_items_or_self() const;
  std::vector<Entry> get_members() const { return get_children(Element::Kind::object); }

  /// The message is "file:line:column: path: cause", as for an error.
  Diagnostic make_warning(std::string_view cause) const;
  [[noreturn]] void throw_error(std::string_view cause,
                                DiagnosticCode code = DiagnosticCode::invalid_value) const;

  /// Throws if `count` exceeds `limit`. `noun` is the plural name of what is counted.
  void check_limit(auto count, auto limit, std::string_view noun) const {
    if (count <= limit) return;
    throw_error(std::format("{} {} exceed the limit of {}", count, noun, limit),
                DiagnosticCode::limit_exceeded);
  }
  /// Returns the index of `name` in `names`, or throws "unknown `noun`" with a suggestion.
  std::size_t require_name(std::string_view noun, std::string_view name,
                           std::span<const std::string_view> names) const;

  /// Calls `action`, and adds this entry's location to any InputError that it throws.
  auto call_with_context(auto action) const {
    return faultline::call_with_context(get_location(), action, path_);
  }

 private:
  void expect_kind(Element::Kind kind) const;
  std::vector<Entry> get_children(Element::Kind kind) const;

  const Element* element_;
  std::string path_;
};

/// Reads a value of the parameter's type and checks its range.
Value read_value(const Entry& entry, const Parameter& parameter);

/// An object whose keys are validated against a parameter table. A null value counts as absent.
class Fields {
 public:
  /// Returns why `key` is invalid in this object, or an empty string if it is simply unknown.
  using KeyExplainer = std::function<std::string(std::string_view key)>;

  Fields(Entry object, std::span<const Parameter> parameters, const KeyExplainer& explain_key = {});

  const Entry& get_object() const { return object_; }
  /// Looks up by primary key, regardless of the alias used in the file.
  std::optional<Entry> find_entry(std::string_view key) const;
  bool has_key(std::string_view key) const { return entries_.contains(key); }
  Entry require_key(std::string_view key) const;
  /// Returns the entry for `key`, else the enclosing object.
  Entry get_or_parent(std::string_view key) const { return find_entry(key).value_or(object_); }
  /// The scalar values of `key`, which is one value or a list. Empty if it is absent.
  std::vector<std::string> read_strings(std::string_view key) const;
  /// Throws at the first of `keys` that is present.
  void reject_keys(std::initializer_list<std::string_view> keys, std::string_view cause) const;
  /// Throws at `key`, or at the object if `key` is absent.
  template <class... Args>
  [[noreturn]] void throw_at(std::string_view key, std::format_string<Args...> cause, Args&&... args) const {
    get_or_parent(key).throw_error(std::format(cause, std::forward<Args>(args)...));
  }

  Settings read_settings() const;
  template <class Target>
  Target bind_table(const Table<Target>& table) const {
    const Settings values = read_settings();
    return object_.call_with_context([&] { return table.bind(values); });
  }

 private:
  Entry object_;
  std::span<const Parameter> parameters_;
  std::map<std::string_view, Entry> entries_;
};

/// Reads an object that has no structured keys.
template <class Target>
Target read_object(const Entry& entry, const Table<Target>& table) {
  return Fields{entry, table.parameters()}.bind_table(table);
}

/// Creates the table row for a key that the section's reader parses itself.
inline Parameter make_structured_row(std::string_view key, std::string_view structure, std::string_view help,
                                     bool optional = true) {
  return {.key = key, .help = help, .structure = structure, .optional = optional};
}

/// The `name` members of `items`, which must outlive the result.
std::vector<std::string_view> list_names(const auto& items) {
  return {std::from_range,
          items | std::views::transform([](const auto& item) { return std::string_view{item.name}; })};
}

}  // namespace faultline::reading
