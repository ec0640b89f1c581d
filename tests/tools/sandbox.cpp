#include "tests/tools/sandbox.hpp"

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <format>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "tests/support/contains.hpp"

namespace faultline {

Sandbox::Sandbox() : directory_(std::filesystem::temp_directory_path() / "faultline-XXXXXX") {
  if (mkdtemp(directory_.data()) == nullptr) throw std::runtime_error{"cannot make " + directory_};
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

Sandbox::Result Sandbox::run(const std::string& command) const {
  const std::string script = std::format(R"(cd '{}'; faultline() {{ '{}' "$@"; }}; ({}) >.out 2>.err)",
                                         directory_, FAULTLINE_BINARY, command);
  const int status = std::system(script.c_str());
  return {WEXITSTATUS(status), read(".out"), read(".err")};
}

void Sandbox::check_errors(const std::vector<std::pair<std::string, std::string>>& cases) const {
  for (const auto& row : cases) {
    CAPTURE(row.first);
    const auto result = run("faultline " + row.first);
    CHECK(result.status == 2);
    CHECK(result.out == "");
    CHECK(result.err == match_substring(row.second));
  }
}

void Sandbox::write(const std::string& name, const std::string& text) const {
  const auto path = std::filesystem::path{directory_} / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream{path} << text;
}

std::string Sandbox::read(const std::string& name) const {
  std::ostringstream text;
  text << std::ifstream{get_path(name)}.rdbuf();
  return text.str();
}

}  // namespace faultline
