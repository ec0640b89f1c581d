#include <algorithm>
#include <cmath>
#include <format>

#include "tests/chaos/harness/draw.hpp"

namespace faultline::chaos {
namespace {

/// Draws the stages of one job.
class DagGenerator {
 public:
  DagGenerator(RandomSource& random, const ScenarioSummary& summary) : random_(random), summary_(summary) {}

  JsonText draw_stages(int stage_count) {
    std::vector<JsonMembers> stages;
    stages.reserve(stage_count);
    for (int stage = 0; stage < stage_count; ++stage) stages.push_back(draw_stage());
    std::vector<JsonText> texts;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      if (!has_consumer_[stage] && random_.draw_bool(summary_.stream ? 0.6 : 0.2))
        stages[stage].emplace_back("sink",
                                   summary_.stream ? random_.draw_from({"flushing", "buffered"}) : "client");
      texts.push_back(JsonText::make_object(stages[stage]));
    }
    return JsonText::make_array(texts, ",\n    ");
  }

  const std::vector<std::string>& get_names() const { return names_; }
  Seconds get_length() const { return length_; }

 private:
  int get_slot_count() const { return summary_.racks * summary_.nodes_per_rack * summary_.cores; }

  JsonMembers draw_stage() {
    JsonMembers stage{{"name", std::format("s{}", names_.size())}};
    int tasks = random_.draw_from({1, 2, 3, 5, 8, 13, std::min(get_slot_count(), 24)});
    const bool is_source = names_.empty() || random_.draw_bool(0.15);
    if (!is_source) stage.emplace_back("from", draw_edges(tasks));
    stage.emplace_back("tasks", tasks);
    if (summary_.stream) {
      add_stream_keys(stage, tasks, is_source);
    } else {
      add_bounded_keys(stage, tasks, is_source);
    }
    names_.push_back(std::format("s{}", names_.size()));
    tasks_.push_back(tasks);
    has_consumer_.push_back(false);
    return stage;
  }

  JsonText draw_edges(int& tasks) {
    const int last = static_cast<int>(names_.size()) - 1;
    std::vector<int> producers{random_.draw_bool(0.7) ? last : random_.draw_int(0, last)};
    if (const int other = random_.draw_int(0, last); other != producers.front() && random_.draw_bool(0.6))
      producers.push_back(other);
    std::vector<JsonText> edges;
    for (const int producer : producers) {
      std::string_view exchange =
          random_.draw_from({"all-to-all", "all-to-all", "all-to-all", "forward", "forward", "broadcast"});
      if (exchange == "forward" && edges.empty()) tasks = tasks_[producer];
      if (exchange == "forward" && tasks != tasks_[producer]) exchange = "all-to-all";
      JsonMembers edge{{"stage", names_[producer]}, {"exchange", exchange}};
      if (!summary_.stream && random_.draw_bool(edges.empty() ? 0.05 : 0.5)) edge.emplace_back("build", true);
      edges.push_back(JsonText::make_object(edge));
      has_consumer_[producer] = true;
    }
    return JsonText::make_array(edges);
  }

  void add_bounded_keys(JsonMembers& stage, int tasks, bool is_source) {
    const Seconds mean = random_.draw_from({0_s, 1_s, 5_s, 10_s, 10_s, 30_s, 30_s, 100_s});
    if (random_.draw_bool(0.1)) {
      std::vector<JsonText> times;
      times.reserve(tasks);
      for (int task = 0; task < tasks; ++task) times.emplace_back(mean * random_.draw_int(0, 2));
      stage.emplace_back("task_time", JsonText::make_array(times));
    } else {
      const JsonText varied = JsonText::make_object({{"dist", "lognormal"}, {"mean", mean}, {"sigma", 0.8}});
      stage.emplace_back("task_time", mean.is_positive() && random_.draw_bool(0.3) ? varied : mean);
      if (tasks > 1 && random_.draw_bool(0.15)) stage.emplace_back("skew", random_.draw_from({1.5, 2.0}));
    }
    if (random_.draw_bool(is_source ? 0.75 : 0.1))
      stage.emplace_back("input", random_.draw_from({"1MB", "200MB", "2GB"}));
    if (random_.draw_bool(0.75))
      stage.emplace_back("output", random_.draw_from({"1kB", "20MB", "300MB", "2GB"}));
    if (random_.draw_bool(is_source ? 0.1 : 0.5)) stage.emplace_back("blocking", true);
    if (random_.draw_bool(0.15)) stage.emplace_back("state", random_.draw_from({"10MB", "1GB"}));
    length_ += mean * std::ceil(static_cast<double>(tasks) / get_slot_count()) + 4_s;
  }

  void add_stream_keys(JsonMembers& stage, int tasks, bool is_source) {
    if (is_source) {
      // Several sources must vary in proportion.
      if (names_.empty()) rate_varies_ = random_.draw_bool(0.15);
      std::vector<JsonText> profile;
      for (int part = 0; rate_varies_ && part < 720; ++part)
        profile.emplace_back(part % 2 == 0 ? "500/s" : "2000/s");
      stage.emplace_back("rate", rate_varies_ ? JsonText::make_array(profile, ",") : "1000/s");
      if (random_.draw_bool(0.8))
        stage.emplace_back("record_size", random_.draw_from({"100B", "1kB", "10kB"}));
      if (random_.draw_bool(0.15)) stage.emplace_back("retention", random_.draw_from({30_s, 300_s}));
    }
    const double busy_cores =
        std::min(tasks, get_slot_count()) * random_.draw_from({0.0, 0.02, 0.1, 0.2, 0.3, 0.9});
    stage.emplace_back("record_time", std::format("{:.0f}us", busy_cores * 1000));
    if (random_.draw_bool(0.3)) stage.emplace_back("selectivity", random_.draw_from({0.0, 0.1, 0.5, 2.0}));
    if (tasks > 1 && random_.draw_bool(0.1)) stage.emplace_back("skew", 1.5);
    if (random_.draw_bool(0.5)) return;
    stage.emplace_back("state", random_.draw_from({"10MB", "200MB", "2GB"}));
    if (random_.draw_bool(0.5)) stage.emplace_back("state_change", random_.draw_from({"0MB/s", "2MB/s"}));
  }

  RandomSource& random_;
  const ScenarioSummary& summary_;
  std::vector<std::string> names_;
  std::vector<int> tasks_;
  std::vector<bool> has_consumer_;
  Seconds length_;
  bool rate_varies_ = false;
};

JsonText draw_jobs(RandomSource& random, ScenarioSummary& summary) {
  std::vector<JsonText> jobs;
  Seconds submit;
  for (int remaining = random.draw_from({2, 2, 3, 5}); remaining > 0; --remaining) {
    DagGenerator dag{random, summary};
    summary.jobs.push_back(std::format("j{}", jobs.size()));
    JsonMembers job{{"name", summary.jobs.back()}, {"submit", submit}};
    if (random.draw_bool(0.1)) job.emplace_back("queued", 7_s);
    if (random.draw_bool(0.2)) job.emplace_back("nodes", random.draw_from({1, 2}));
    job.emplace_back("stages", dag.draw_stages(random.draw_from({1, 2, 2, 3})));
    if (jobs.empty()) summary.stages = dag.get_names();
    jobs.push_back(JsonText::make_object(job));
    summary.length = std::max(summary.length, submit) + dag.get_length() / 2;
    submit += random.draw_from({0_s, 1_s, 10_s, 60_s});
  }
  return JsonText::make_object({{"jobs", JsonText::make_array(jobs, ",\n   ")}});
}

}  // namespace

JsonText draw_workload(RandomSource& random, ScenarioSummary& summary) {
  if (!summary.stream && random.draw_bool(0.3)) return draw_jobs(random, summary);
  DagGenerator dag{random, summary};
  JsonMembers workload{
      {"stages",
       dag.draw_stages(summary.stream ? random.draw_int(1, 4) : random.draw_from({1, 2, 2, 2, 3, 3, 4, 6}))}};
  summary.stages = dag.get_names();
  summary.length = dag.get_length();
  if (summary.stream) {
    summary.length = random.draw_from({60_s, 300_s, 900_s});
    workload.emplace_back("duration", summary.length);
    if (random.draw_bool(0.5))
      workload.emplace_back("slo", JsonText::make_object({{"lag", random.draw_from({5_s, 60_s})}}));
  }
  return JsonText::make_object(workload);
}

}  // namespace faultline::chaos
