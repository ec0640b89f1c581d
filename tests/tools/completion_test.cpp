#include <doctest/doctest.h>

#include "tests/support/contains.hpp"
#include "tests/tools/sandbox.hpp"

namespace faultline {
namespace {

/// The completions that bash offers at the end of `line`, where `word` is the token to replace.
std::string complete_line(const std::string& line, const std::string& word) {
  const Sandbox sandbox;
  sandbox.write("tab", "source '" FAULTLINE_SOURCE_DIR
                       "/tools/cli/shells/faultline.bash'\n"
                       "COMP_LINE=$1 COMP_POINT=${#1}\n"
                       "_faultline '" FAULTLINE_BINARY
                       "' \"$2\"\n"
                       "echo -n \"${COMPREPLY[*]}\"\n");
  return sandbox.run("bash tab '" + line + "' '" + word + "'").out;
}

TEST_CASE("completion lists commands and their flags, and leaves file names to the shell") {
  CHECK(complete_line("faultline s", "s") == "schema sweep");
  CHECK(complete_line("faultline  sweep s.json --v", "--v") == "--vary");
  CHECK(complete_line("faultline run s.json --v", "--v") == "");
  CHECK(complete_line("faultline run --json s", "s") == "");
  CHECK(complete_line("faultline run s.json --out ", "") == "");
  CHECK(complete_line("faultline nonsense --", "--") == "");
}

TEST_CASE("completion lists keys and values from the parameter tables") {
  CHECK(complete_line("faultline run s.json --set cluster.node.c", "cluster.node.c") ==
        "cluster.node.cores=");
  CHECK(complete_line("faultline run s.json --set a:olap.rec", "olap.rec") == "olap.recovery=");
  CHECK(complete_line("faultline run s.json --set a:olap.recovery=", "") == "coarse fine restart");
  CHECK(complete_line("faultline sweep s.json --vary olap.recovery=fine,c", "fine,c") == "fine,coarse");
  CHECK(complete_line("faultline run s.json --sampling ", "") == "plain rare");
  CHECK(complete_line("faultline tune s.json --minimize delay_s.p9", "delay_s.p9") ==
        "delay_s.p95 delay_s.p99");
  CHECK(complete_line("faultline import log --compare flink,ol", "flink,ol") == "flink,olap");
  CHECK(complete_line("faultline import --preset ", "") == match_substring("lanl"));
  CHECK(complete_line("faultline params fl", "fl") == "flink");
}

}  // namespace
}  // namespace faultline
