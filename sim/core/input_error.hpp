#pragma once

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/diagnostic.hpp"

namespace faultline {

/// Invalid user input. The message gives the file, the location and the cause.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message, DiagnosticCode code = DiagnosticCode::invalid_value);
  /// For an engine's check: one diagnostic for each of `keys` (main names). The parser reports the error at
  /// one of them that is set.
  InputError(const std::string& message, std::initializer_list<std::string_view> keys,
             DiagnosticCode code = DiagnosticCode::invalid_value);
  /// The message is "location: key: cause", without the parts that are empty.
  InputError(const SourceLocation& location, std::string_view cause,
             DiagnosticCode code = DiagnosticCode::invalid_value, std::string_view key = {});

  /// An error with the same code at `location` and `key`, whose cause is this error's message. Diagnostics
  /// that already have a location, such as a line of a referenced file, follow as notes.
  InputError add_context(const SourceLocation& location, std::string_view key = {}) const;

  /// Never empty. The first has what() as its message.
  const std::vector<Diagnostic>& get_diagnostics() const { return details_->diagnostics; }
  /// what() without the first diagnostic's location and key.
  const std::string& get_cause() const { return details_->cause; }

 private:
  struct Details {
    std::string cause;
    std::vector<Diagnostic> diagnostics;
  };

  std::shared_ptr<Details> details_;  ///< shared so that copying the exception cannot throw
};

/// "location: key: cause", without the parts that are empty.
std::string format_diagnostic_message(const SourceLocation& location, std::string_view key,
                                      std::string_view cause);

/// Calls `action`, and adds `location` and `key` to any InputError that it throws.
template <class Action>
auto call_with_context(const SourceLocation& location, Action action, std::string_view key = {}) {
  try {
    return action();
  } catch (const InputError& error) {
    throw error.add_context(location, key);
  }
}

}  // namespace faultline
