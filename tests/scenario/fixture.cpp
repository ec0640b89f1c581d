#include "tests/scenario/fixture.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace faultline::test {
namespace {

struct FakeBatchConfig {
  Seconds expiry;
  int attempts = 0;
  bool speculate = false;
  Seconds startup;
};

const Table<FakeBatchConfig>& get_batch_table() {
  static const Table<FakeBatchConfig> table{
      Dialect::hadoop,
      {{&FakeBatchConfig::expiry,
        {.key = "batch.expiry", .fallback = "10min", .aliases = {"old.expiry"}, .bare_unit = "ms"}},
       {&FakeBatchConfig::attempts, {.key = "max.attempts", .fallback = "4", .min = "1", .max = "unlimited"}},
       {&FakeBatchConfig::speculate, {.key = "batch.speculate", .fallback = "true"}},
       {&FakeBatchConfig::startup, {.key = "batch.startup", .fallback = "1s", .overhead = true}}}};
  return table;
}

struct FakeStreamConfig {
  Seconds interval;
  Seconds timeout;
  int attempts = 0;
};

const Table<FakeStreamConfig>& get_stream_table() {
  static const Table<FakeStreamConfig> table{
      Dialect::flink,
      {{&FakeStreamConfig::interval, {.key = "heartbeat.interval", .fallback = "10s", .bare_unit = "ms"}},
       {&FakeStreamConfig::timeout, {.key = "heartbeat.timeout", .fallback = "50s", .bare_unit = "ms"}},
       {&FakeStreamConfig::attempts, {.key = "max.attempts", .fallback = "1"}}}};
  return table;
}

std::vector<Diagnostic> check_stream(const Settings& settings, const Scenario& scenario) {
  const FakeStreamConfig stream = get_stream_table().bind(settings);
  if (stream.timeout <= stream.interval)
    throw InputError{"heartbeat.timeout must be over heartbeat.interval",
                     {"heartbeat.timeout", "heartbeat.interval"}};
  if (scenario.faults.empty() && settings.user_values.contains("heartbeat.interval"))
    return {{.message = "nothing fails"}};
  return {};
}

StrategyText make_stream_strategy(const Scenario& scenario) {
  return {"checkpoint", {{"max.attempts", std::to_string(scenario.cluster.racks)}}};
}

}  // namespace

EngineCatalog get_fake_catalog() {
  static const std::array engines{
      EngineSchema{"batch",
                   "",
                   get_batch_table().parameters(),
                   {},
                   [](const Scenario&) { return StrategyText{"rerun", {}}; }},
      EngineSchema{"stream", "", get_stream_table().parameters(), check_stream, make_stream_strategy, true}};
  return engines;
}

ScenarioFile parse_test_scenario(std::string_view text, const std::vector<Override>& overrides) {
  return parse_scenario(text, "s.json", get_fake_catalog(), overrides);
}

ScenarioFile parse_small_scenario(const std::vector<Override>& overrides) {
  return parse_test_scenario(small_scenario, overrides);
}

std::string capture_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string get_parse_error(std::string_view text, const std::vector<Override>& overrides) {
  return capture_error([&] { parse_test_scenario(text, overrides); });
}

std::string get_override_error(const std::vector<Override>& overrides) {
  return get_parse_error(small_scenario, overrides);
}

TempFile::TempFile(std::string_view name, std::string_view content)
    : directory_(std::filesystem::temp_directory_path() / "faultline-XXXXXX"), name_(name) {
  if (mkdtemp(directory_.data()) == nullptr) throw std::runtime_error{"cannot make " + directory_};
  std::ofstream{get_path(), std::ios::binary} << content;
}

TempFile::~TempFile() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

}  // namespace faultline::test
