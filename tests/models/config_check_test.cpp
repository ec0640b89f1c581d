#include "models/runtime/config_check.hpp"

#include <doctest/doctest.h>

#include <array>
#include <string_view>
#include <vector>

#include "sim/core/input_error.hpp"

namespace faultline {
namespace {

TEST_CASE("a key that is set gets one no-effect warning, from the first rule that applies to it") {
  const std::vector<Parameter> parameters{{.key = "retry.enabled"},
                                          {.key = "retry.delay"},
                                          {.key = "retry.limit"},
                                          {.key = "retry.log", .support = SupportLevel::ignored},
                                          {.key = "retry.mode", .support = SupportLevel::default_only},
                                          {.key = "slots"}};
  Settings settings;
  for (const char* key : {"retry.enabled", "retry.delay", "retry.log", "retry.mode", "slots"})
    settings.user_values[key] = 1;
  const std::vector<Diagnostic> expected{
      {DiagnosticCode::not_modelled, "", "the model ignores these keys: retry.log"},
      {DiagnosticCode::no_effect, "retry.delay", "retry.delay has no effect: second"}};
  CHECK((diagnose_unused_keys(parameters, settings,
                              {{false, {"retry.", "slots"}, "first"},
                               {true, {"retry."}, "second", "retry.enabled"},
                               {true, {"retry.delay"}, "third"}}) == expected));
}

TEST_CASE("equal durations satisfy require_at_least but not require_less") {
  CHECK_NOTHROW(require_less({"a", 9_s}, {"b", 10_s}));
  CHECK_THROWS_WITH_AS(require_less({"a", 10_s}, {"b", 10_s}),
                       "a must be less than b (effective values: 10s and 10s)", InputError);
  CHECK_NOTHROW(require_at_least({"a", 10_s}, {"b", 10_s}));
  CHECK_THROWS_WITH_AS(require_at_least({"a", 9_s}, {"b", 10_s}),
                       "a must be at least b (effective values: 9s and 10s)", InputError);
}

TEST_CASE("an unknown stage name is rejected with a suggestion") {
  constexpr std::array<std::string_view, 2> names{"scan", "join"};
  CHECK_NOTHROW(require_stage("key", "join", names));
  CHECK_THROWS_WITH_AS(require_stage("key", "scann", names),
                       R"(key refers to unknown stage "scann"; did you mean "scan"?)", InputError);
}

}  // namespace
}  // namespace faultline
