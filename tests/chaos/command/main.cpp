// Runs the invariant checks on a range of seeds, or on one scenario file. See docs/testing.md.

#include <sys/resource.h>

#include <cstdio>
#include <fstream>
#include <iostream>
#include <map>
#include <print>
#include <sstream>

#include "analysis/execution/child_process.hpp"
#include "tests/chaos/harness/scenario_check.hpp"

namespace faultline::chaos {
namespace {

constexpr std::string_view usage = R"(Usage:
  chaos seeds FIRST COUNT   tries the seeds, and prints the scenario of each that fails
  chaos show SEED           prints a seed's scenario
  chaos observe FILE        runs the first strategy of a scenario once under the observers
  chaos relate FILE         the same with its baseline, and then checks the relations
)";

double get_child_cpu_seconds() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  const auto to_seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec * 1'000'000 + time.tv_usec) / 1e6;
  };
  return to_seconds(used.ru_utime) + to_seconds(used.ru_stime);
}

/// Runs in a child process, since the scenario parser may be what crashes.
void print_scenario(Seed seed) {
  std::print("{}", call_in_child([&] { return draw_scenario(seed); }));
}

int check_seeds(std::uint64_t first, std::uint64_t count) {
  std::map<std::string, int> coverage;
  int failures = 0;
  std::pair<double, std::uint64_t> slowest;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const double before = get_child_cpu_seconds();
    const CheckResult result = check_seed(Seed{seed});
    slowest = std::max(slowest, {get_child_cpu_seconds() - before, seed});
    for (const std::string& tag : result.coverage) ++coverage[tag];
    if (result.violations.empty()) continue;
    ++failures;
    for (const std::string& violation : result.violations) std::print("// seed {}: {}\n", seed, violation);
    print_scenario(Seed{seed});
  }
  for (const auto& [tag, seed_count] : coverage) std::print("{:7} {}\n", seed_count, tag);
  std::print("{} of {} seeds failed, in {:.1f} s of CPU. The slowest, {}, took {:.2f} s.\n", failures, count,
             get_child_cpu_seconds(), slowest.second, slowest.first);
  return failures == 0 ? 0 : 1;
}

int check_file(const std::string& path, CheckDepth depth) {
  std::ostringstream text;
  if (!(text << std::ifstream{path}.rdbuf())) throw std::runtime_error{"cannot read " + path};
  const CheckResult result = check_scenario(text.str(), depth);
  for (const std::string& violation : result.violations) std::print("{}\n", violation);
  return result.violations.empty() ? 0 : 1;
}

std::uint64_t parse_unsigned(const std::string& argument) {
  if (argument.empty() || argument.size() > 18 ||
      argument.find_first_not_of("0123456789") != std::string::npos)
    throw std::runtime_error{argument + " is not a whole number"};
  return std::stoull(argument);
}

int run_command(const std::vector<std::string>& arguments) {
  if (arguments.size() == 3 && arguments[0] == "seeds")
    return check_seeds(parse_unsigned(arguments[1]), parse_unsigned(arguments[2]));
  if (arguments.size() == 2 && arguments[0] == "observe")
    return check_file(arguments[1], CheckDepth::one_run);
  if (arguments.size() == 2 && arguments[0] == "relate")
    return check_file(arguments[1], CheckDepth::thorough);
  if (arguments.size() == 2 && arguments[0] == "show") {
    print_scenario(Seed{parse_unsigned(arguments[1])});
    return 0;
  }
  std::print(stderr, "{}", usage);
  return 2;
}

}  // namespace
}  // namespace faultline::chaos

int main(int argc, char** argv) {
  try {
    return faultline::chaos::run_command({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "chaos: " << error.what() << '\n';
    return 2;
  }
}
