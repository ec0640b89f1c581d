#include "tests/support/shared_file.hpp"

#include <unistd.h>

#include "tests/support/skip.hpp"

namespace faultline {

std::optional<std::string> find_shared_file(std::string_view name) {
  std::string path = FAULTLINE_SOURCE_DIR "/../shared/" + std::string{name};
  if (access(path.c_str(), F_OK) == 0) return path;
  report_skip(std::string{name} + " is absent");
  return std::nullopt;
}

}  // namespace faultline
