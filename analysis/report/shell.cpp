#include "analysis/report/shell.hpp"

#include <algorithm>
#include <cctype>

namespace faultline {
namespace {

std::string format_point_command(std::string_view subcommand, const Study& study,
                                 std::span<const std::string> values) {
  std::vector<std::string> args{std::string{subcommand}, study.source.path};
  for (const Override& change : study.get_run_overrides(values))
    args.insert(args.end(), {"--set", change.key + '=' + change.value});
  return format_shell_command(args);
}

}  // namespace

std::string quote_shell_arg(std::string_view arg) {
  const auto is_safe = [](char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
           std::string_view{"_-./=:,%+"}.contains(character);
  };
  if (!arg.empty() && std::ranges::all_of(arg, is_safe)) return std::string{arg};
  std::string quoted = "'";
  for (const char character : arg) quoted += character == '\'' ? R"('\'')" : std::string(1, character);
  return quoted + "'";
}

std::string format_shell_command(const std::vector<std::string>& args) {
  std::string command = quote_shell_arg(program_invocation_short_name);  // it may have custom engines
  for (const std::string& arg : args) command += ' ' + quote_shell_arg(arg);
  return command;
}

std::string format_rerun_command(const Study& study, std::span<const std::string> values, RunId run) {
  return format_point_command("run", study, values) + " --first-run " + std::to_string(to_index(run)) +
         " --runs 1";
}

std::string format_explain_command(const Study& study, std::span<const std::string> values, RunId run) {
  return format_point_command("explain", study, values) + " --run " + std::to_string(to_index(run));
}

}  // namespace faultline
