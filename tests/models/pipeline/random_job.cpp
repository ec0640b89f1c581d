#include "tests/models/pipeline/random_job.hpp"

#include <array>
#include <format>

namespace faultline::pipeline {

RandomJob::RandomJob(Random random) {
  constexpr std::array exchanges{"all-to-all", "forward", "broadcast"};
  constexpr std::array kinds{"pipelined", "local", "durable"};
  const auto append_separator = [](std::string& list) -> std::string& {
    return list += list.empty() ? "" : ",";
  };
  options.schedule = random.draw_index(4) == 0 ? Schedule::two_at_a_time : Schedule::all_at_once;
  const std::size_t count = 2 + random.draw_index(5);
  while (job.stages.size() < count) {
    Stage stage;
    stage.name = std::format("s{}", job.stages.size());
    stage.tasks = std::array{1, 3, 3, 3, 7}.at(random.draw_index(5));
    stage.blocking = random.draw_index(2) == 0;
    std::string from;
    for (const StageId producer : job.stages.get_ids()) {
      if (random.draw_index(job.stages.size() + 1) > 1) continue;
      auto exchange = static_cast<Exchange>(random.draw_index(3));
      if (job.stages[producer].tasks != stage.tasks && exchange == Exchange::forward)
        exchange = Exchange::all_to_all;
      const bool build = stage.from.size() % 2 == 1 && random.draw_index(2) == 0;
      stage.from.push_back({producer, exchange, build});
      append_separator(from) += std::format(R"({{"stage": "s{}", "exchange": "{}", "build": {}}})",
                                            to_index(producer), exchanges.at(to_index(exchange)), build);
    }
    const std::size_t seconds = 1 + random.draw_index(20);
    core_seconds += static_cast<double>(seconds) * stage.tasks;
    append_separator(stages) += std::format(
        R"({{"name": "{}", "tasks": {}, "task_time": "{}s", "blocking": {}, "output": "{}MB", {}}})",
        stage.name, stage.tasks, seconds, stage.blocking, random.draw_index(3) * 300,
        from.empty() ? R"("input": "500MB")" : R"("from": [)" + from + "]");
    options.edges.add(static_cast<EdgeKind>(random.draw_index(4) % 3));
    append_separator(materialize) +=
        std::format(R"("{}": "{}")", stage.name, kinds.at(to_index(options.edges.back())));
    job.stages.add(stage);
  }
  materialize = '{' + materialize + '}';
}

}  // namespace faultline::pipeline
