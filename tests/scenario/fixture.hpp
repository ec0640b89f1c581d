#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/parser/reader.hpp"

namespace faultline::test {

/// Two fake engines: "batch" uses the Hadoop dialect, and "stream" uses the Flink dialect.
EngineCatalog get_fake_catalog();

/// Two racks of three nodes, and a job with eight map tasks and two reduce tasks.
inline constexpr std::string_view small_scenario = R"({
  "cluster": {"racks": 2, "nodes_per_rack": 3},
  "workload": {"stages": [
    {"name": "map", "tasks": 8, "task_time": "10s", "output": "1GB"},
    {"name": "reduce", "tasks": 2, "task_time": "5s", "from": ["map"], "blocking": true}
  ]}
})";

/// Parses `text` as the file "s.json".
ScenarioFile parse_test_scenario(std::string_view text, const std::vector<Override>& overrides = {});
ScenarioFile parse_small_scenario(const std::vector<Override>& overrides);

/// Returns the message of the InputError that `action` throws, or "accepted".
std::string capture_error(const std::function<void()>& action);
std::string get_parse_error(std::string_view text, const std::vector<Override>& overrides = {});
std::string get_override_error(const std::vector<Override>& overrides);

/// A file in its own temporary directory. The destructor removes both.
class TempFile {
 public:
  TempFile(std::string_view name, std::string_view content);
  ~TempFile();
  TempFile(const TempFile&) = delete;
  TempFile& operator=(const TempFile&) = delete;

  std::string get_path() const { return directory_ + '/' + name_; }
  const std::string& get_directory() const { return directory_; }

 private:
  std::string directory_;
  std::string name_;
};

}  // namespace faultline::test

/// Checks that `message` contains `phrase`, and prints `message` on failure.
#define CHECK_CONTAINS(message, phrase) CHECK(doctest::String((message).c_str()) == doctest::Contains(phrase))
