#include "sim/scenario/release.hpp"

#include <doctest/doctest.h>

#include "sim/core/input_error.hpp"
#include "sim/scenario/parameter.hpp"

namespace faultline {
namespace {

struct VersionedConfig {
  Release release;
  Seconds timeout;
  bool is_enabled = false;
};

const Table<VersionedConfig>& get_versioned_table() {
  static const Table<VersionedConfig> table{
      {&VersionedConfig::release,
       {.key = "version", .fallback = "2.4", .min = "1.20", .max = "2.4", .selects_release = true}},
      {&VersionedConfig::timeout,
       {.key = "timeout", .fallback = "3s", .earlier_defaults = {{"2.0", "1s"}, {"2.2", "2s"}}}},
      {&VersionedConfig::is_enabled,
       {.key = "enabled",
        .fallback = "false",
        .aliases = {"old"},
        .releases = {.since = "2.0"},
        .release_names = {{"old", {.before = "2.2"}}}}}};
  return table;
}

Settings select_release(const char* text) { return {{{"version", std::string{text}}}}; }

TEST_CASE("releases are compared by number, and an omitted number is the newest") {
  CHECK(Release{"1.9"}.is_before("1.20"));
  CHECK(Release{"3.5.1-amzn-0"}.is_before("3.5.2"));
  CHECK_FALSE(Release{"3.5.0"}.is_before("3.5"));
  CHECK_FALSE(Release{"4.x"}.is_before("4.1"));
  CHECK_FALSE(Release{"4"}.is_after("4.1"));
  CHECK_FALSE(Release{"4.1.3"}.is_after("4.1"));
  CHECK(Release{"4.2"}.is_after("4.1"));
  for (const char* text : {"", "x", "latest", "3..5", "-1", "3.x.1", "3,5", "99999999999"})
    CHECK_THROWS_AS(Release{text}, InputError);
}

TEST_CASE("the selected release determines a key's default") {
  CHECK(get_versioned_table().bind().timeout == 3_s);
  CHECK(get_versioned_table().bind(select_release("1.20.1")).timeout == 1_s);
  CHECK(get_versioned_table().bind(select_release("2.1")).timeout == 2_s);
  CHECK(get_versioned_table().bind(select_release("2.2.0")).timeout == 3_s);
  CHECK(get_versioned_table().bind(select_release("2.1")).release.is_before("2.2"));
}

TEST_CASE("a release reads only its own keys and names") {
  const Parameter& parameter = get_versioned_table().parameters().back();
  CHECK_FALSE(select_release("1.20").is_in_release(parameter, "enabled"));
  CHECK(select_release("2.1").is_in_release(parameter, "old"));
  CHECK_FALSE(Settings{}.is_in_release(parameter, "old"));
  CHECK(Settings{}.is_in_release(parameter, "enabled"));
}

TEST_CASE("a release outside the supported range is rejected") {
  for (const char* text : {"1.2", "1.19.3", "2.5", "3"})
    CHECK_THROWS_AS(parse_value(get_versioned_table().parameters().front(), text), InputError);
}

}  // namespace
}  // namespace faultline
