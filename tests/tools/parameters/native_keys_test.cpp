#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "analysis/experiment/study.hpp"
#include "analysis/report/snippet.hpp"
#include "sim/core/text.hpp"
#include "sim/kernel/random.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/scenario/native_value.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/engines.hpp"

namespace faultline {
namespace {

ScenarioSource make_engine_source(std::string_view engine) {
  const std::string_view workload = engine == "storm"
                                        ? R"({"duration": "1h", "stages": [{"tasks": 1, "rate": "1/s"}]})"
                                        : R"({"stages": [{"task_time": ["1s"]}]})";
  return {
      "s.json",
      std::format(
          R"({{"cluster": {{"nodes_per_rack": 4}}, "workload": {}, "strategies": {{"s": {{"engine": "{}"}}}}}})",
          workload, engine),
      {}};
}

/// The real system's file for `key`; empty for a simulator-only key.
std::string_view get_expected_file(std::string_view engine, std::string_view key) {
  const auto has_prefix = [&](std::string_view prefixes) {
    return std::ranges::any_of(split_text(prefixes, ' '),
                               [&](std::string_view prefix) { return key.starts_with(prefix); });
  };
  if (has_prefix("hadoop.job.history.")) return "mapred-site.xml";
  if (has_prefix("ipc.")) return "core-site.xml";
  if (key.ends_with(".overhead") ||
      has_prefix("olap. mpi. flink. trino. hadoop. jobtracker. yarn.master spark.stage.kinds storm.kafka. "
                 "spark.version "
                 "storm.sink. storm.nimbus.standby storm.version net.ipv4. mapred.hosts.exclude"))
    return "";
  if (engine == "spark") return "spark-defaults.conf";
  if (engine == "storm") return "storm.yaml";
  if (engine == "trino")
    return has_prefix("exchange-manager. exchange.s3. exchange.hdfs.") ? "exchange-manager.properties"
                                                                       : "config.properties";
  if (has_prefix("scan.")) return "source connector options";
  if (has_prefix("sink. transaction. delivery.")) return "sink connector options";
  if (engine == "flink") return "config.yaml";
  if (has_prefix("yarn.scheduler.capacity.")) return "capacity-scheduler.xml";
  return has_prefix("yarn.") && !has_prefix("yarn.app.") ? "yarn-site.xml" : "mapred-site.xml";
}

/// The value after the last occurrence of `key` in `text`, in any of the config syntaxes.
std::string extract_value(std::string_view text, std::string_view key) {
  for (const std::string_view separator : {"</name>\n  <value>", "' = '", ": ", "=", " "}) {
    const std::string prefix = std::format("{}{}", key, separator);
    const std::size_t offset = text.rfind(prefix);
    if (offset == std::string_view::npos) continue;
    text.remove_prefix(offset + prefix.size());
    return std::string{text.substr(0, text.find_first_of("<'\n"))};
  }
  return "";
}

/// Whether the real system's parser accepts this duration or size.
bool is_valid_quantity(std::string_view file, std::string_view key, std::string_view value) {
  const bool is_trino = file.ends_with(".properties");
  const std::size_t digit_count =
      std::min(value.size(), value.find_first_not_of(is_trino ? "0123456789." : "0123456789"));
  const std::string_view unit = value.substr(digit_count);
  if (digit_count == 0) return false;
  if (file.ends_with(".xml") || file == "storm.yaml" || key == "spark.worker.timeout" ||
      key.ends_with("Sec") || key.ends_with(".ms"))
    return unit.empty();
  if (is_trino) return is_in_word_list(unit, "ms s m h B kB MB GB");
  if (file != "spark-defaults.conf") return is_in_word_list(trim_text(unit), "ms s min h b kb mb gb");
  const bool is_read_in_seconds = key == "spark.network.timeout" || key.starts_with("spark.shuffle.io.") ||
                                  key.ends_with("TaskSetTimeout");
  return unit == "s" || value == "0ms" || (unit == "ms" && !is_read_in_seconds);
}

/// Seeded ranges and values that are not multiples of any step.
std::vector<std::string> make_axis_items(const Parameter& parameter, const Random& random) {
  const double fraction = random.derive_stream(parameter.key).draw_fraction();
  switch (parameter.type) {
    case ValueType::flag:
      return {"TRUE", "False"};
    case ValueType::count:
      return {std::format("2..{:.0f}:log", 20 + 70 * fraction)};
    case ValueType::number:
      return {parameter.max == "1" ? "1%..0.9" : "1.01..9"};
    case ValueType::duration:
      return {std::format("{:.4f}s..{:.4f}s:log", 61 + fraction, 400 + 100 * fraction), "61.2345s"};
    case ValueType::size:
      return {std::format("{:.1f}B..{:.3f}MiB:log", 2e6 + 1e5 * fraction, 40 + fraction)};
    case ValueType::choice: {
      std::vector<std::string> names;
      names.reserve(parameter.choices.size());
      for (const std::string_view choice : parameter.choices)
        names.push_back(to_lower(split_text(choice, '|').back()));
      return names;
    }
    default:
      return {};
  }
}

void check_snippet_value(const Parameter& parameter, std::string_view expected_file, const Override& change,
                         const ScenarioFile& file) {
  INFO(change.key, "=", change.value);
  const std::vector<Snippet> snippets = make_snippets({&change, 1}, file);
  REQUIRE(snippets.size() == 1);
  CHECK(snippets[0].file == expected_file);
  if (expected_file.empty()) return;
  const std::string value =
      extract_value(snippets[0].text, parameter.native.key.empty() ? parameter.key : parameter.native.key);
  INFO(snippets[0].text);
  if (parameter.type == ValueType::duration || parameter.type == ValueType::size)
    CHECK(is_valid_quantity(expected_file, parameter.key, value));
  if (parameter.type == ValueType::flag) CHECK(value == to_lower(value));
  if (parameter.type == ValueType::choice) {
    CHECK(std::ranges::contains(parameter.choices, value,
                                [](std::string_view names) { return split_text(names, '|').front(); }));
  }
  const Value simulated = parse_value(parameter, change.value);
  if (const auto amount = get_amount(simulated)) {
    CHECK(get_amount(parse_value(parameter, value)).value() == doctest::Approx(*amount).epsilon(1e-12));
  } else {
    CHECK((parse_value(parameter, value) == simulated));
  }
}

TEST_CASE("each value of an axis over any key is printed for its file, in its syntax, exactly as simulated") {
  const Random random{14};
  int key_count = 0;
  for (const EngineSchema& engine : get_engine_catalog()) {
    // A long network timeout leaves Spark's check interval unconstrained.
    const std::vector<Override> setup(engine.name == "spark" ? 1 : 0, {"spark.network.timeout", "1h"});
    const ScenarioFile newest = make_engine_source(engine.name).read_scenario(setup);
    // A key that the newest release has removed is checked in the oldest.
    std::vector<Override> oldest_setup = setup;
    if (const Parameter& version = engine.parameters.front(); version.selects_release)
      oldest_setup.push_back({std::string{version.key}, std::string{version.min}});
    const ScenarioFile oldest = make_engine_source(engine.name).read_scenario(oldest_setup);
    for (const Parameter& parameter : engine.parameters) {
      const ScenarioFile& file = parameter.releases.before.empty() ? newest : oldest;
      const std::string key{parameter.key};
      const std::string_view expected_file = get_expected_file(engine.name, key);
      CHECK_MESSAGE(parameter.native.file.name == expected_file, key);
      const std::vector<std::string> items = make_axis_items(parameter, random);
      if (items.empty()) continue;
      ++key_count;
      for (const std::string& value : make_axis({key, items}, file).values)
        check_snippet_value(parameter, expected_file, {key, value}, file);
    }
  }
  CHECK(key_count > 250);
}

TEST_CASE("HDFS's keys are printed exactly as simulated") {
  const ScenarioFile file = make_engine_source("yarn").read_scenario();
  for (const Parameter& parameter : reading::get_storage_parameters()) {
    if (parameter.aliases.empty()) continue;
    const std::string key = std::format("cluster.storage.{}", parameter.key);
    for (const std::string& value : make_axis({key, make_axis_items(parameter, Random{14})}, file).values) {
      check_snippet_value(parameter, "hdfs-site.xml", {key, value}, file);
      if (parameter.type == ValueType::size)
        CHECK(std::fmod(get_amount(parse_value(parameter, value)).value(), 512) == 0);
    }
  }
}

std::string get_snippet_text(std::string_view engine, const std::vector<Override>& changes,
                             const std::vector<Override>& setup = {}) {
  std::string text;
  for (const Snippet& snippet : make_snippets(changes, make_engine_source(engine).read_scenario(setup)))
    text += snippet.text;
  return text;
}

TEST_CASE("unlimited is a finite number that fits in 32 bits, or the file's null") {
  for (const EngineSchema& engine : get_engine_catalog()) {
    for (const Parameter& parameter : engine.parameters) {
      if (parameter.max != "unlimited" || get_expected_file(engine.name, parameter.key).empty()) continue;
      const std::string text = get_snippet_text(engine.name, {{std::string{parameter.key}, "unlimited"}});
      const std::string value = extract_value(text, parameter.key);
      INFO(text);
      if (value != "null") CHECK((std::stod(value) >= 1e6 && std::stod(value) <= 2147483647));
    }
  }
  for (const char* value : {"0", "unlimited", "null"})
    CHECK(get_snippet_text("storm", {{"topology.max.spout.pending", value}}) ==
          "topology.max.spout.pending: null\n");
}

TEST_CASE("Spark's check interval never exceeds the timeout") {
  const std::string timeout = "spark.network.timeout";
  const std::string interval = "spark.network.timeoutInterval";
  CHECK(get_snippet_text("spark", {{timeout, "20s"}}) == timeout + " 20s\n" + interval + " 20s\n");
  CHECK(get_snippet_text("spark", {{timeout, "60s"}}) == timeout + " 60s\n");
  CHECK(get_snippet_text("spark", {{timeout, "20s"}}, {{interval, "5s"}}) == timeout + " 20s\n");
  CHECK(get_snippet_text("spark", {{timeout, "20s"}, {interval, "30s"}}) ==
        timeout + " 20s\n" + interval + " 20s\n");
  CHECK(get_snippet_text("spark", {{interval, "5min"}}) == interval + " 120s\n");
  const std::vector<Diagnostic> diagnostics =
      make_engine_source("spark").read_scenario(std::array{Override{timeout, "20s"}}).diagnostics;
  REQUIRE(diagnostics.size() == 1);
  CHECK(diagnostics[0].code == DiagnosticCode::not_native);
  CHECK(diagnostics[0].key == interval);
}

TEST_CASE("a snippet has the companion keys that its values need") {
  const Override incremental{"execution.checkpointing.incremental", "true"};
  CHECK(get_snippet_text("flink", {incremental}) == match_substring("\nstate.backend.type: rocksdb\n"));
  CHECK(get_snippet_text("flink", {incremental}, {{"state.backend", "rocksdb"}}) ==
        "execution.checkpointing.incremental: true\n");
  CHECK(get_snippet_text("flink", {{"delivery.timeout.ms", "10s"}}) ==
        "'properties.delivery.timeout.ms' = '10000',\n'properties.request.timeout.ms' = '5000',\n");
  CHECK(get_snippet_text("storm", {{"storm.messaging.netty.buffer.high.watermark", "1MiB"}}) ==
        match_substring("low.watermark: 524288\n"));
  CHECK(get_snippet_text("storm", {{"supervisor.slots.ports", "[6700, 6701]"}}) ==
        "supervisor.slots.ports: [6700,6701]\n");
  CHECK(get_snippet_text("yarn", {{"mapreduce.map.memory.mb", "2048"}}) ==
        match_substring("<name>mapreduce.reduce.memory.mb</name>\n  <value>2048<"));
  CHECK(get_snippet_text("spark", {{"spark.storage.decommission.fallbackStorage.path", "s3a://b/x"}}) ==
        match_substring(" s3a://b/x/\n"));
}

TEST_CASE("a value that prevents the real system from starting is rejected, except in stored results") {
  struct RejectedValue {
    std::string_view engine;
    Override change;
    std::string cause;
  };
  const std::vector<RejectedValue> cases{
      {"flink", {"taskmanager.memory.segment-size", "24KiB"}, "a power of 2"},
      {"flink", {"taskmanager.memory.segment-size", "2KiB"}, "at least 4KiB"},
      {"flink", {"restart-strategy.exponential-delay.backoff-multiplier", "1"}, "above 1"},
      {"storm", {"topology.worker.timeout.secs", "0"}, "above 0"},
      {"storm", {"supervisor.worker.shutdown.sleep.secs", "0"}, "above 0"},
      {"storm", {"topology.executor.receive.buffer.size", "1"}, "at least 2"},
      {"trino", {"query.remote-task.max-error-duration", "500ms"}, "at least 1s"},
      {"trino", {"fault-tolerant-execution-standard-split-size", "1kB"}, "at least 1MB"},
      {"yarn", {"yarn.nm.liveness-monitor.expiry-interval-ms", "30d"}, "at most 2147483647ms"},
      {"yarn", {"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "11min"}, "above yarn.nm."}};
  for (const RejectedValue& rejected : cases) {
    ScenarioSource source = make_engine_source(rejected.engine);
    CHECK_THROWS_WITH_AS(source.read_scenario({&rejected.change, 1}), match_substring(rejected.cause),
                         InputError);
    source.checks = ValidationMode::model_only;
    CHECK_NOTHROW(source.read_scenario({&rejected.change, 1}));
  }
}

TEST_CASE("Flink 1.20 rejects a gate without floating buffers") {
  const std::array changes{Override{"flink.version", "1.20"},
                           Override{"taskmanager.network.memory.floating-buffers-per-gate", "0"}};
  CHECK_THROWS_WITH_AS(make_engine_source("flink").read_scenario(changes), match_substring("at least 1"),
                       InputError);
}

TEST_CASE("an axis contains only values that the real system accepts") {
  const auto get_values = [](std::string_view engine, const std::string& key, std::string_view items) {
    return join_strings(
        make_axis({key, split_values(items)}, make_engine_source(engine).read_scenario()).values, " ");
  };
  CHECK(get_values("flink", "taskmanager.memory.segment-size", "256B..32KiB") == "4KiB 8KiB 16KiB 32KiB");
  CHECK(get_values("flink", "taskmanager.memory.segment-size", "100KiB..5KiB") == "64KiB 32KiB 16KiB 8KiB");
  CHECK(get_values("spark", "spark.network.timeout", "10.5s..13.5s") == "11s 12s 13s");
  CHECK(get_values("storm", "topology.worker.timeout.secs", "0..4:5") == "1s 2s 3s 4");
  CHECK(get_values("storm", "nimbus.task.timeout.secs", "44.5s,60") == "45s 60");
  CHECK_THROWS_WITH_AS(get_values("flink", "taskmanager.memory.segment-size", "256B..2KiB"),
                       match_substring("no value of the range"), InputError);
}

}  // namespace
}  // namespace faultline
