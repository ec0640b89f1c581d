#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/experiment/study.hpp"

// Commands for a user to paste.
namespace faultline {

/// Quotes `arg` for a shell if necessary.
std::string quote_shell_arg(std::string_view arg);
/// The program name followed by the quoted `args`.
std::string format_shell_command(const std::vector<std::string>& args);

/// The command that repeats one run of a study. `values` are the axis values of its point.
std::string format_rerun_command(const Study& study, std::span<const std::string> values, RunId run);
std::string format_explain_command(const Study& study, std::span<const std::string> values, RunId run);

}  // namespace faultline
