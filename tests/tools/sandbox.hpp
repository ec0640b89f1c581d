#pragma once

#include <string>
#include <utility>
#include <vector>

namespace faultline {

/// An empty temporary directory for shell commands, in which `faultline` is the binary under test.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  struct Result {
    int status = 0;
    std::string out;
    std::string err;
  };
  Result run(const std::string& command) const;
  /// Each pair has arguments that `faultline` must reject as bad input, and a substring of the error message.
  void check_errors(const std::vector<std::pair<std::string, std::string>>& cases) const;
  void write(const std::string& name, const std::string& text) const;
  std::string get_path(const std::string& name) const { return directory_ + '/' + name; }

 private:
  std::string read(const std::string& name) const;

  std::string directory_;
};

}  // namespace faultline
