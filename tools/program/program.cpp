#include "tools/program/program.hpp"

#include <csignal>
#include <exception>
#include <string_view>
#include <system_error>

#include "analysis/execution/worker.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/console.hpp"

namespace faultline {

int run_program(int argc, char** argv, const std::vector<EngineType>& custom_engines) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then fails like a full disk
  try {
    if (argc == 2 && std::string_view{argv[1]} == worker_argument) run_worker(EngineRegistry{custom_engines});
    // This path stays valid if the program's file is replaced or deleted.
    return static_cast<int>(dispatch_command(argc, argv, {custom_engines, "/proc/self/exe"}));
  } catch (const InputError& error) {
    print_message("error", error.what());
    return static_cast<int>(ExitStatus::bad_input);
  } catch (const std::system_error& error) {
    print_message("error", error.what());
  } catch (const std::exception& error) {
    print_message("internal error", error.what());
  }
  return static_cast<int>(ExitStatus::internal_error);
}

}  // namespace faultline
