#include "sim/core/input_error.hpp"

#include <format>
#include <utility>

namespace faultline {

InputError::InputError(const std::string& message, DiagnosticCode code)
    : InputError{SourceLocation{}, message, code} {}

InputError::InputError(const std::string& message, std::initializer_list<std::string_view> keys,
                       DiagnosticCode code)
    : InputError{message, code} {
  std::vector<Diagnostic>& diagnostics = details_->diagnostics;
  if (keys.size() > 1) diagnostics.resize(keys.size(), Diagnostic{diagnostics.front()});
  for (std::size_t key_index = 0; const std::string_view key : keys) diagnostics[key_index++].key = key;
}

InputError::InputError(const SourceLocation& location, std::string_view cause, DiagnosticCode code,
                       std::string_view key)
    : std::runtime_error{format_diagnostic_message(location, key, cause)},
      details_{std::make_shared<Details>()} {
  details_->cause = cause;
  details_->diagnostics.push_back({.code = code,
                                   .key = std::string{key},
                                   .message = std::runtime_error::what(),
                                   .severity = Severity::error,
                                   .location = location});
}

InputError InputError::add_context(const SourceLocation& location, std::string_view key) const {
  InputError outer{location, what(), get_diagnostics().front().code, key};
  for (Diagnostic inner : get_diagnostics()) {
    inner.severity = Severity::note;
    if (inner.location.source) outer.details_->diagnostics.push_back(std::move(inner));
  }
  return outer;
}

std::string format_diagnostic_message(const SourceLocation& location, std::string_view key,
                                      std::string_view cause) {
  return std::format("{}{}{}{}{}", location.to_string(), location.source ? ": " : "", key,
                     key.empty() ? "" : ": ", cause);
}

}  // namespace faultline
