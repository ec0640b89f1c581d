#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "sim/core/units.hpp"
#include "sim/scenario/distribution.hpp"
#include "sim/scenario/native_form.hpp"
#include "sim/scenario/release.hpp"

namespace faultline {

/// An index into Parameter::choices, which lists an enum's names in declaration order.
enum class Choice : std::uint8_t {};

/// A single choice, or an object that maps names to choices.
struct ChoiceByName {
  Choice default_choice{};                  ///< in Parameter::choices; the first if the value is an object
  std::map<std::string, Choice> by_name{};  ///< in Parameter::member_choices
  bool operator==(const ChoiceByName&) const = default;
};

/// The value "auto", which the engine resolves before the first run.
struct Auto {
  bool operator==(const Auto&) const = default;
};

/// The alternatives of Value, in the same order, except Auto.
enum class ValueType : std::uint8_t {
  flag,
  count,
  number,
  duration,
  size,
  bandwidth,
  distribution,
  text,
  choice,
  choice_by_name
};
using Value = std::variant<bool, int, double, Seconds, Bytes, Bandwidth, Distribution, std::string, Choice,
                           ChoiceByName, Auto>;

/// The quantity syntax that a key accepts in addition to the scenario syntax.
enum class Dialect : std::uint8_t { scenario, hadoop, flink };

enum class SupportLevel : std::uint8_t {
  modelled,
  simulator_only,  ///< the real system has no such key, or gives it another meaning
  ignored,         ///< has no effect on the model
  default_only     ///< affects a real job but is not modelled, so a non-default value is rejected
};

/// The trade-off that a key controls.
enum class TuningRole : std::uint8_t {
  none,
  checkpoint_interval,  ///< checkpoint overhead versus lost work
  detection_timeout,    ///< detection time versus false positives
  exclusion_threshold,  ///< failed attempts versus blacklisted healthy nodes
  retry_limit           ///< retry time versus failed jobs
};

/// The part of a text value that the model uses. An import copies only that part: text may contain secrets.
enum class TextUse : std::uint8_t { none, presence, cluster_manager, port, port_list };

/// The declaration of one key. Defaults and limits are in scenario syntax.
struct Parameter {
  std::string_view key;
  std::string_view fallback{};  ///< empty: required, or unset if the member is optional
  std::string_view help{};
  std::vector<std::string_view> aliases{};
  std::string_view bare_unit{};             ///< the unit of a unitless number; empty: a unit is required
  std::string_view min{};                   ///< empty: zero
  std::string_view max{};                   ///< empty: any finite value; "unlimited" also allows that literal
  bool positive = false;                    ///< zero is rejected
  std::vector<std::string_view> choices{};  ///< "a|b" gives one choice several names
  std::vector<std::string_view> member_choices{};  ///< the valid choices for a member of a ChoiceByName
  bool allows_auto = false;
  bool overhead = false;         ///< zero under "overheads": "none", unless set
  std::string_view structure{};  ///< describes a type that Value cannot represent, such as a list
  SupportLevel support = SupportLevel::modelled;
  TuningRole role = TuningRole::none;
  bool is_tuned_by_default = false;  ///< searched by `tune` if no key is specified
  TextUse text_use = TextUse::none;
  /// The key selects the release. It comes first in its table, and `min` and `max` are the supported range.
  bool selects_release = false;
  ReleaseRange releases{};                         ///< those in which the key has an effect
  std::vector<EarlierDefault> earlier_defaults{};  ///< oldest first; `fallback` is the newest default
  std::vector<ReleaseName> release_names{};
  NativeForm native{};

  // Set by Table.
  ValueType type = ValueType::text;
  bool optional = false;
  Dialect dialect = Dialect::scenario;
  std::string_view release_key{};  ///< empty if the table has none
  std::string_view default_release{};
};

/// Parses `text` and checks its range. Throws InputError.
Value parse_value(const Parameter& parameter, std::string_view text);
/// Returns the parameter that has `key` as its key or as an alias, or null.
const Parameter* find_parameter(std::span<const Parameter> parameters, std::string_view key);
/// Returns all keys and aliases.
std::vector<std::string_view> list_keys(std::span<const Parameter> parameters);

/// Describes the type, range, unit and choices: "duration, above 0; a bare number is in ms".
std::string describe_values(const Parameter& parameter);
/// Returns the default in scenario syntax, else "required" or "unset".
std::string describe_default(const Parameter& parameter);

/// Describes how the key, its names and its default depend on the release. Each sentence begins with a space.
std::string describe_releases(const Parameter& parameter);

/// The explicitly set values, by primary key.
struct Settings {
  std::map<std::string, Value, std::less<>> user_values;
  bool overheads = true;
  /// The value that replaced each "auto" in `user_values`, in scenario syntax.
  std::map<std::string, std::string> auto_values{};
  /// The values of keys that "auto" resolves per job, in workload order.
  std::map<std::string, std::vector<Value>> job_values{};

  Settings get_job_settings(std::size_t job) const;
  bool is_auto(std::string_view key) const;
  /// The selected release of the system that `parameter` belongs to, as it was written.
  std::string_view get_release_text(const Parameter& parameter) const;
  /// Whether the selected release reads `parameter` under `name`, its key or an alias.
  bool is_in_release(const Parameter& parameter, std::string_view name) const;
  /// The default in the selected release.
  std::string_view get_fallback(const Parameter& parameter) const;
  /// Returns the explicit value, else the default; nullopt for an unset optional key.
  std::optional<Value> resolve_value(const Parameter& parameter) const;
};

/// Binds parameters to the members of a plain struct.
template <class Target>
class Table {
 public:
  class Row {
   public:
    /// `Owner` is `Target` or one of its base classes.
    template <class Member, class Owner>
    Row(Member Owner::* member, Parameter parameter)
        : parameter_(std::move(parameter)),
          assign_([member](Target& target, const Value& value) { assign_member(target.*member, value); }) {
      deduce_type(static_cast<Member*>(nullptr));
    }
    /// A key with a Parameter::structure. It binds to no member: the section's reader parses it.
    // NOLINTNEXTLINE(google-explicit-constructor): tables list rows and parameters together
    Row(Parameter parameter) : parameter_(std::move(parameter)) {}

   private:
    friend Table;
    template <class T>
    using StoredType = std::conditional_t<std::is_enum_v<T>, Choice,
                                          std::conditional_t<std::is_same_v<T, Release>, std::string, T>>;

    template <class T>
    static void assign_member(T& member, const Value& value) {
      member = static_cast<T>(std::get<StoredType<T>>(value));
    }
    template <class T>
    static void assign_member(std::optional<T>& member, const Value& value) {
      assign_member(member.emplace(), value);
    }
    template <class T>
    void deduce_type(T* /*member*/) {
      parameter_.type = static_cast<ValueType>(Value{StoredType<T>{}}.index());
    }
    template <class T>
    void deduce_type(std::optional<T>* /*member*/) {
      deduce_type(static_cast<T*>(nullptr));
      parameter_.optional = true;
    }

    Parameter parameter_;
    std::function<void(Target&, const Value&)> assign_;
  };

  Table(std::initializer_list<Row> rows) : Table(Dialect::scenario, rows) {}
  Table(Dialect dialect, std::initializer_list<Row> rows) : Table(dialect, ConfigFile{}, rows) {}

  /// `file` is the native file of each key whose row does not specify one.
  Table(Dialect dialect, const ConfigFile& file, std::initializer_list<Row> rows) {
    for (const Row& row : rows) {
      Parameter& parameter = parameters_.emplace_back(row.parameter_);
      parameter.dialect = dialect;
      if (parameters_.front().selects_release) {
        parameter.release_key = parameters_.front().key;
        parameter.default_release = parameters_.front().fallback;
      }
      if (parameter.support != SupportLevel::simulator_only && parameter.native.file.name.empty())
        parameter.native.file = file;
      assigners_.push_back(row.assign_);
    }
  }

  std::span<const Parameter> parameters() const { return parameters_; }

  Target bind(const Settings& settings = {}) const {
    Target target{};
    for (std::size_t row = 0; row < parameters_.size(); ++row) {
      if (!assigners_[row]) continue;
      const auto value = settings.resolve_value(parameters_[row]);
      if (value && !std::holds_alternative<Auto>(*value)) assigners_[row](target, *value);
    }
    return target;
  }

 private:
  std::vector<Parameter> parameters_;
  std::vector<std::function<void(Target&, const Value&)>> assigners_;
};

}  // namespace faultline
