#pragma once

#include <cstdint>

#include "tools/cli/arguments.hpp"

namespace faultline {

enum class ExitStatus : std::uint8_t {
  success = 0,
  expectation_missed = 1,
  bad_input = 2,
  internal_error = 3
};

// Each throws InputError for an invalid argument, and std::system_error if it cannot print.
ExitStatus handle_run(const Session& session, const Arguments& args);
ExitStatus handle_sweep(const Session& session, const Arguments& args);
ExitStatus handle_tune(const Session& session, const Arguments& args);
ExitStatus handle_break_even(const Session& session, const Arguments& args);
ExitStatus handle_report(const Session& session, const Arguments& args);
ExitStatus handle_explain(const Session& session, const Arguments& args);
ExitStatus handle_check(const Session& session, const Arguments& args);
ExitStatus handle_params(const Session& session, const Arguments& args);
ExitStatus handle_import(const Session& session, const Arguments& args);
ExitStatus handle_fit(const Session& session, const Arguments& args);
ExitStatus handle_init(const Session& session, const Arguments& args);
ExitStatus handle_schema(const Session& session, const Arguments& args);

/// Parses the command line and runs its command in a session with `options`. Throws as the commands do.
ExitStatus dispatch_command(int argc, char** argv, SessionOptions options);

}  // namespace faultline
