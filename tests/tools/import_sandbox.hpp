#pragma once

#include <doctest/doctest.h>

#include <string>

#include "sim/parser/reader.hpp"
#include "tests/support/contains.hpp"
#include "tests/support/engines.hpp"
#include "tests/tools/sandbox.hpp"

namespace faultline {

class ImportSandbox : public Sandbox {
 public:
  struct ImportResult : Scenario {
    std::string text;
    std::string notes;
  };

  ImportResult import_files(const std::string& arguments) const {
    const Result result = run("faultline import " + arguments);
    REQUIRE_MESSAGE(result.status == 0, result.err);
    return {parse_scenario(result.out, "imported.json", get_engine_catalog()).scenario, result.out,
            result.err};
  }

  /// Runs a command that must exit with status 2, and returns its standard error.
  std::string expect_error(const std::string& arguments) const {
    const Result result = run("faultline " + arguments);
    CHECK_MESSAGE(result.status == 2, result.err);
    return result.err;
  }
};

}  // namespace faultline
