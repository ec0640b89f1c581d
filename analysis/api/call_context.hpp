#pragma once

#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analysis/api/session.hpp"
#include "analysis/execution/runner.hpp"

namespace faultline {

/// The state of one Session call. Its workers exit with the call, so they never outlive its thread.
struct CallContext {
  const EngineRegistry& engines;
  const CallOptions& options;
  WorkerPool workers;
  std::vector<Diagnostic> diagnostics{};

  void add_warnings(std::span<const Diagnostic> warnings) {
    diagnostics.append_range(warnings);
    if (options.on_warnings && !warnings.empty()) options.on_warnings(warnings);
  }
  void add_warning(std::string message) {
    add_warnings(std::array{Diagnostic{.message = std::move(message)}});
  }
};

inline Diagnostic make_error(DiagnosticCode code, std::string message) {
  return {.code = code, .message = std::move(message), .severity = Severity::error};
}

/// Makes a call fail with these diagnostics.
struct CallError : std::exception {
  explicit CallError(std::vector<Diagnostic> errors) : diagnostics(std::move(errors)) {}
  std::vector<Diagnostic> diagnostics;
};

}  // namespace faultline
