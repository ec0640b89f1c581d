#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <vector>

#include "sim/core/source_location.hpp"

namespace faultline {

enum class Severity : std::uint8_t {
  note,     ///< a more precise location for the preceding error
  warning,  ///< the input was accepted
  error     ///< the input was rejected, or an operation failed
};

enum class DiagnosticCode : std::uint8_t {
  assumption,    ///< an assumption, or behavior that the user is unlikely to expect
  no_effect,     ///< the key has no effect under the other settings
  not_modelled,  ///< keys that are accepted so that a whole configuration can be pasted
  auto_value,    ///< the value that replaced "auto"
  not_native,    ///< the value is simulated, but the real system does not accept it as written

  // Errors
  unreadable_file,
  syntax_error,  ///< malformed JSON or XML
  unknown_key,
  missing_key,
  invalid_value,   ///< also every error with no more specific code
  limit_exceeded,  ///< see limits.hpp

  // From Session, about a call or its results
  unreliable_interval,  ///< a warning: too few runs for a confidence interval
  expectation_missed,
  missing_runs,
  io_error,
  worker_unavailable,
  cancelled,
  internal_error
};

/// A warning or an error. Code reads its code, key and strategy, never its message.
struct Diagnostic {
  DiagnosticCode code = DiagnosticCode::assumption;
  std::string key{};  ///< an engine key's main name; in an error from the parser, a path such as faults.0.at
  std::string message{};   ///< the complete text to display
  std::string strategy{};  ///< set by the reader
  Severity severity = Severity::warning;
  SourceLocation location{};

  /// Ignores `location`, which differs between the points of a sweep that varies `key`.
  bool operator==(const Diagnostic& other) const {
    return code == other.code && key == other.key && message == other.message && strategy == other.strategy &&
           severity == other.severity;
  }
};

template <class T>
using Expected = std::expected<T, std::vector<Diagnostic>>;

}  // namespace faultline
