#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// How the real system accepts a key. Values are in scenario syntax unless stated otherwise.
namespace faultline {

enum class ConfigSyntax : std::uint8_t {
  none,  ///< the key exists only in scenarios
  hadoop_xml,
  flink_yaml,
  flink_sql_options,
  spark_properties,
  trino_properties,
  storm_yaml
};

struct ConfigFile {
  std::string_view name{};
  ConfigSyntax syntax = ConfigSyntax::none;
  bool accepts_aliases = false;  ///< the real system also accepts each of Parameter::aliases
};

enum class ValueTest : std::uint8_t { always, equal, not_equal, below, above };

/// A setting that the real system requires with a key whose value passes `test` against `operand`.
struct RequiredSetting {
  ValueTest test = ValueTest::always;
  std::string_view operand{};
  /// A key in the same file. It is not changed if the scenario sets it.
  std::string_view key{};
  std::string_view value{};  ///< in the file's syntax; empty: `factor` times the first key's value
  double factor = 1;
  std::string_view comment{};  ///< replaces `key` if the value is site-specific
};

/// Another key of the table whose value is the maximum for this key.
struct UpperBound {
  std::string_view key{};
  bool clamps = false;  ///< a greater value is accepted, and the model and the snippet use the bound
};

struct NativeForm {
  ConfigFile file{};        ///< unset: the table's file
  std::string_view key{};   ///< empty: Parameter::key
  bool is_bare = false;     ///< a unitless number of Parameter::bare_unit, although the syntax has units
  std::string_view step{};  ///< values are multiples of it; empty: the bare unit if bare, else 1ms or 1B
  std::string_view min{};   ///< a narrower range than the model's
  std::string_view max{};
  bool excludes_min = false;
  bool is_power_of_two = false;
  /// Written for "unlimited" and, if positive, for any greater value. Empty: `max`, else 2^31 - 1.
  std::string_view unlimited{};
  std::string_view unset{};  ///< the file's syntax for "no value", if any
  bool zero_is_unset = false;
  std::string_view suffix{};    ///< the required suffix of a text value
  std::string_view releases{};  ///< a sentence on which releases have this key, if no key selects one
  UpperBound upper_bound{};
  std::vector<RequiredSetting> required_settings{};
};

}  // namespace faultline
