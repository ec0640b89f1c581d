// libFuzzer's entry points. tools/fuzz runs this with the target's name and a scratch directory.

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "sim/core/input_error.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

struct FuzzState {
  const faultline::fuzz::FuzzTarget* target = nullptr;
  std::string directory;
  bool is_reading = false;
} fuzz_state;

std::string get_required_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error{std::string{name} + " is not set; use tools/fuzz"};
  return value;
}

bool can_open(const char* path) {
  return !fuzz_state.is_reading ||
         std::filesystem::absolute(path).lexically_normal().string().starts_with(fuzz_state.directory + '/');
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

/// An input may name any file. All file streams open through this, which confines them to the scratch
/// directory.
extern "C" std::FILE* fopen64(const char* path, const char* mode) {
  static const auto real_fopen = reinterpret_cast<decltype(&fopen64)>(dlsym(RTLD_NEXT, "fopen64"));
  if (can_open(path)) return real_fopen(path, mode);
  errno = EACCES;
  return nullptr;
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const auto targets = faultline::fuzz::get_targets();
  const auto target =
      std::ranges::find(targets, get_required_variable("FUZZ_TARGET"), &faultline::fuzz::FuzzTarget::name);
  if (target == targets.end()) throw std::runtime_error{"FUZZ_TARGET names no target"};
  const std::filesystem::path scratch = std::filesystem::canonical(get_required_variable("FUZZ_SCRATCH"));
  std::filesystem::create_directory(scratch / "files");
  std::ofstream{scratch / "outside"} << "out of reach";
  fuzz_state = {&*target, scratch / "files", true};
  if (std::ifstream{fuzz_state.directory + "/../outside"}) throw std::runtime_error{"reads are not confined"};
  fuzz_state.is_reading = false;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz_state.is_reading = true;
  try {
    fuzz_state.target->run_input(fuzz_state.directory, {reinterpret_cast<const char*>(data), size});
  } catch (const faultline::InputError&) {  // NOLINT(bugprone-empty-catch): the one way out that is allowed
  }
  fuzz_state.is_reading = false;
  return 0;
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
