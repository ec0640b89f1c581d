// Unit tests of the recovery closure, against manually computed rerun sets.

#include "models/pipeline/batch/lineage.hpp"

#include <algorithm>

#include "tests/models/pipeline/scenario_fixture.hpp"

namespace faultline::pipeline {
namespace {

using enum EdgeKind;

/// Stages a, b, c and so on of two tasks, each reading the previous one. A region is named by its stages and,
/// unless it is wide, its task: "ab", "c1". A stage's second step is in upper case.
class ChainFixture {
 public:
  ChainFixture(const std::vector<EdgeKind>& edges, Takers consumer_policy,
               Exchange exchange = Exchange::all_to_all, bool blocking = false)
      : job_(make_job(edges.size() + 1, exchange, blocking)),
        plan_(job_, {{edges.begin(), edges.end()}}),
        lineage_(job_, plan_, consumer_policy) {}

  Lineage& get_lineage() { return lineage_; }

  RegionId find_region(const std::string& name) const {
    for (const RegionId candidate : lineage_.get_regions()) {
      if (format_name(candidate) == name) return candidate;
    }
    throw std::invalid_argument{"no region " + name};
  }

  ChainFixture& run_regions(const std::vector<std::string>& finished,
                            const std::vector<std::string>& running) {
    for (const auto* names : {&finished, &running}) {
      for (const std::string& name : *names) {
        REQUIRE(lineage_.is_ready(find_region(name)));
        lineage_.start_region(find_region(name));
        if (names == &finished) lineage_.finish_region(find_region(name));
      }
    }
    return *this;
  }

  /// Loses running `regions`, and task 1's `results` and `states` of the named stages.
  std::string apply_loss(const std::vector<std::string>& regions, const std::string& results = "",
                         const std::string& states = "") {
    Loss loss;
    for (const std::string& name : regions) loss.regions.push_back(find_region(name));
    for (const char stage : results) loss.results.push_back({StageId{stage - 'a'}, 1});
    for (const char stage : states) loss.states.push_back({StageId{stage - 'a'}, 1});
    closure_ = lineage_.compute_closure(loss);
    std::ranges::sort(closure_);
    std::string names;
    for (const RegionId member : closure_) names += (names.empty() ? "" : " ") + format_name(member);
    return names;
  }

  FailureCase classify_loss(const std::string& lost_stages) const {
    std::set<StageId> stages;
    for (const char stage : lost_stages) stages.insert(StageId{stage - 'a'});
    return classify_failure(job_, plan_, lineage_, stages, closure_);
  }

 private:
  static Job make_job(std::size_t count, Exchange exchange, bool blocking) {
    Job job;
    while (job.stages.size() < count) {
      Stage stage;
      stage.tasks = 2;
      stage.blocking = blocking;
      if (!job.stages.empty()) stage.from.push_back({static_cast<StageId>(job.stages.size() - 1), exchange});
      job.stages.add(stage);
    }
    return job;
  }

  std::string format_name(RegionId region) const {
    std::string name;
    for (const StepId id : plan_.pipelines[lineage_.get_pipeline(region)].steps) {
      const Step& step = plan_.steps[id];
      name += static_cast<char>((id == plan_.stages[step.stage].steps.front() ? 'a' : 'A') +
                                to_index(step.stage));
    }
    const std::optional<int> task = lineage_.get_task(region);
    return task ? name + std::to_string(*task) : name;
  }

  Job job_;
  Plan plan_;
  Lineage lineage_;
  std::vector<RegionId> closure_;
};

TEST_CASE("case 1: only the failed scan reruns if it has delivered no output") {
  for (const Takers consumer_policy : {Takers::discard, Takers::keep}) {
    ChainFixture stored({durable}, consumer_policy);
    CHECK(stored.run_regions({"a0"}, {"a1"}).apply_loss({"a1"}) == "a1");
    CHECK(stored.classify_loss("a") == FailureCase::base_data);
    CHECK(ChainFixture({pipelined}, consumer_policy, Exchange::forward, true)
              .run_regions({"ab1"}, {"ab0"})
              .apply_loss({}, "", "b") == "ab1");
  }
}

TEST_CASE("case 2: only the failed operator reruns if its inputs are readable") {
  for (const EdgeKind edge : {local, durable}) {
    ChainFixture chain({edge}, Takers::discard);
    CHECK(chain.run_regions({"a0", "a1"}, {"b0", "b1"}).apply_loss({"b1"}) == "b1");
    CHECK(chain.classify_loss("b") == FailureCase::intermediate);
  }
  ChainFixture unreadable({pipelined}, Takers::discard);
  CHECK(unreadable.run_regions({}, {"ab"}).apply_loss({"ab"}) == "ab");
  CHECK(unreadable.classify_loss("b") == FailureCase::two_levels);
}

TEST_CASE(
    "case 3: a scan's result is lost with its consumer, and other consumers discard or keep their input") {
  ChainFixture coarse({local}, Takers::discard);
  CHECK(coarse.run_regions({"a0", "a1", "b0"}, {"b1"}).apply_loss({"b1"}, "a") == "a1 b0 b1");
  CHECK(coarse.classify_loss("ab") == FailureCase::base_and_intermediate);
  CHECK(ChainFixture({local}, Takers::keep).run_regions({"a0", "a1", "b0"}, {"b1"}).apply_loss({"b1"}, "a") ==
        "a1 b1");
  CHECK(ChainFixture({local}, Takers::discard, Exchange::forward)
            .run_regions({"a0", "a1", "b0"}, {"b1"})
            .apply_loss({"b1"}, "a") == "a1 b1");
}

TEST_CASE("case 4: the upstream traversal ends at a durable edge") {
  const std::vector<std::string> completed{"a0", "a1", "b0", "b1", "c0", "c1"};
  ChainFixture coarse({durable, local, local}, Takers::discard);
  CHECK(coarse.run_regions(completed, {"d0", "d1"}).apply_loss({"d1"}, "bc") == "b1 c0 c1 d0 d1");
  CHECK(coarse.classify_loss("cd") == FailureCase::two_levels);
  CHECK(ChainFixture({durable, local, local}, Takers::keep)
            .run_regions(completed, {"d0", "d1"})
            .apply_loss({"d1"}, "bc") == "b1 c1 d1");
  CHECK(ChainFixture({local, local, local}, Takers::keep)
            .run_regions(completed, {"d0", "d1"})
            .apply_loss({"d1"}, "abc") == "a1 b1 c1 d1");
  CHECK(ChainFixture({local, local, durable}, Takers::discard)
            .run_regions(completed, {"d0", "d1"})
            .apply_loss({"d1"}, "ab") == "d1");
}

TEST_CASE("a lost result is recomputed only when it is needed") {
  ChainFixture chain({local, durable}, Takers::keep);
  CHECK(chain.run_regions({"a0", "a1", "b0", "b1"}, {"c0"}).apply_loss({}, "a") == "");
  CHECK(chain.apply_loss({}, "b") == "a1 b1");
  CHECK(!chain.get_lineage().has_inputs(chain.find_region("c0")));
}

TEST_CASE("consumed in-memory state must be recomputed, unless a checkpoint contains it") {
  const auto start_last = [](ChainFixture& chain) -> ChainFixture& {
    return chain.run_regions({"ab", "Bc"}, {"Cd"});
  };
  ChainFixture coarse({pipelined, pipelined, pipelined}, Takers::discard, Exchange::all_to_all, true);
  CHECK(start_last(coarse).apply_loss({"Cd"}) == "ab Bc Cd");
  CHECK(coarse.get_lineage().has_no_progress());

  ChainFixture fine({pipelined, pipelined, pipelined}, Takers::keep, Exchange::all_to_all, true);
  start_last(fine).get_lineage().save_progress(fine.find_region("Bc"), 0.5);
  CHECK(fine.apply_loss({"Cd"}) == "Bc Cd");
  CHECK(fine.get_lineage().get_saved_progress(fine.find_region("Bc")) == 0.5);
  fine.run_regions({"Bc"}, {"Cd"}).get_lineage().save_progress(fine.find_region("Cd"), 0.25);
  CHECK(fine.apply_loss({"Cd"}) == "Cd");
}

TEST_CASE("a checkpoint does not restore a lost result") {
  ChainFixture chain({durable}, Takers::keep);
  chain.get_lineage().save_progress(chain.find_region("a1"), 0.9);
  CHECK(chain.run_regions({"a0", "a1"}, {}).apply_loss({}, "a") == "a1");
  CHECK(chain.get_lineage().get_saved_progress(chain.find_region("a1")) == 0);
}

}  // namespace
}  // namespace faultline::pipeline
