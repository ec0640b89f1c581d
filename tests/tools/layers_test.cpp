#include <doctest/doctest.h>

#include <map>

#include "tests/tools/sandbox.hpp"

namespace faultline {
namespace {

/// `includes` pairs each source file with the header that it includes.
bool are_includes_allowed(const std::map<std::string, std::string>& includes) {
  const Sandbox sandbox;
  sandbox.run("mkdir -p sim/core sim/scenario sim/parser sim/kernel sim/resources sim/faults sim/world");
  sandbox.run("mkdir -p models analysis tools");
  for (const auto& [file, header] : includes) sandbox.write(file, "#include " + header + '\n');
  return sandbox.run("'" FAULTLINE_SOURCE_DIR "/tools/check-layers' .").status == 0;
}

bool is_include_allowed(const std::string& file, const std::string& header) {
  return are_includes_allowed({{file, header}});
}

TEST_CASE("includes of lower layers are accepted") {
  CHECK(is_include_allowed("sim/faults/a.hpp", R"("sim/kernel/kernel.hpp")"));
  CHECK(is_include_allowed("sim/resources/resource_solver.cpp", "<simgrid/s4u.hpp>"));
  CHECK(is_include_allowed("models/x/a.hpp", R"("sim/world/world.hpp")"));
  CHECK(is_include_allowed("analysis/a.cpp", "<nlohmann/json.hpp>"));
}

TEST_CASE("includes that violate the layer order are rejected") {
  CHECK_FALSE(is_include_allowed("sim/scenario/a.hpp", R"("sim/world/world.hpp")"));
  CHECK_FALSE(is_include_allowed("sim/world/a.cpp", R"("models/simulate.hpp")"));
  CHECK_FALSE(is_include_allowed("sim/world/a.cpp", R"("../../models/simulate.hpp")"));
  CHECK_FALSE(is_include_allowed("models/x/a.cpp", R"("analysis/execution/child_process.hpp")"));
  CHECK_FALSE(is_include_allowed("analysis/a.cpp", R"("tools/cli/console.hpp")"));
  CHECK_FALSE(is_include_allowed("models/a.cpp", "<simgrid/s4u.hpp>"));
  CHECK_FALSE(is_include_allowed("sim/resources/resource_solver.hpp", "<simgrid/s4u.hpp>"));
  CHECK_FALSE(is_include_allowed("sim/world/a.cpp", "<simgrid/s4u.hpp>"));
  CHECK_FALSE(is_include_allowed("sim/kernel/a.cpp", R"("sim/resources/flow.hpp")"));
  CHECK_FALSE(is_include_allowed("sim/resources/a.cpp", R"("sim/world/world.hpp")"));
  CHECK_FALSE(is_include_allowed("sim/faults/a.cpp", R"("sim/resources/flow.hpp")"));
  CHECK_FALSE(is_include_allowed("models/a.cpp", "<nlohmann/json.hpp>"));
}

TEST_CASE("only the top of models includes an engine") {
  CHECK(is_include_allowed("models/a.cpp", R"("models/flink/flink.hpp")"));
  CHECK(is_include_allowed("models/hadoop/yarn/a.cpp", R"("models/hadoop/mapreduce/config.hpp")"));
  CHECK_FALSE(is_include_allowed("models/spark/a.cpp", R"("models/flink/config.hpp")"));
  CHECK_FALSE(is_include_allowed("models/shuffle/a.cpp", R"("models/hadoop/mapreduce/config.hpp")"));
  CHECK_FALSE(is_include_allowed("analysis/report/a.cpp", R"("models/mpi/config.hpp")"));
}

TEST_CASE("a cycle of sibling modules is rejected, also through a subdirectory") {
  std::map<std::string, std::string> includes{{"analysis/a/a.cpp", R"("analysis/b/b.hpp")"},
                                              {"analysis/b/b.cpp", R"("analysis/c/inner/c.hpp")"}};
  CHECK(are_includes_allowed(includes));
  includes["analysis/c/c.cpp"] = R"("analysis/a/a.hpp")";
  CHECK_FALSE(are_includes_allowed(includes));
}

}  // namespace
}  // namespace faultline
