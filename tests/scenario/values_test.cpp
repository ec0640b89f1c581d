#include <doctest/doctest.h>

#include <array>

#include "sim/core/format.hpp"
#include "sim/core/suggest.hpp"
#include "sim/scenario/quantity.hpp"
#include "tests/scenario/fixture.hpp"

namespace faultline::test {
namespace {

template <class Amount>
double parse_test_amount(ValueType type, std::string_view text, Dialect dialect,
                         std::string_view bare_unit = {}) {
  return std::get<Amount>(
             parse_value({.key = "k", .bare_unit = bare_unit, .type = type, .dialect = dialect}, text))
      .value();
}

double parse_seconds(std::string_view text, Dialect dialect = Dialect::scenario,
                     std::string_view bare_unit = {}) {
  return parse_test_amount<Seconds>(ValueType::duration, text, dialect, bare_unit);
}
double parse_bytes(std::string_view text, Dialect dialect = Dialect::scenario) {
  return parse_test_amount<Bytes>(ValueType::size, text, dialect);
}
double parse_bandwidth(std::string_view text) {
  return parse_test_amount<Bandwidth>(ValueType::bandwidth, text, Dialect::scenario);
}

std::string get_value_error(const Parameter& parameter, std::string_view text) {
  return capture_error([&] { parse_value(parameter, text); });
}

TEST_CASE("durations are parsed in all units") {
  CHECK(parse_seconds("90s") == 90);
  CHECK(parse_seconds("9ms") == 0.009);
  CHECK(parse_seconds("40us") == 40e-6);
  CHECK(parse_seconds(" 1.5 Hours ") == 5400);
  CHECK(parse_seconds("1e3s") == 1000);
  CHECK(parse_seconds("2w") == 1'209'600);
  CHECK(parse_seconds("1y") == 31'536'000);
  CHECK(parse_seconds("1h 30min") == 5400);
  CHECK(parse_seconds("0") == 0);
  CHECK(parse_seconds("600000", Dialect::hadoop, "ms") == 600);
  CHECK(parse_seconds("180", Dialect::hadoop, "min") == 10'800);
  CHECK(parse_seconds("2s", Dialect::hadoop, "ms") == 2);
}

TEST_CASE("sizes and rates distinguish decimal from binary prefixes and bits from bytes") {
  CHECK(parse_bytes("2kB") == 2000);
  CHECK(parse_bytes("64MiB") == 67'108'864);
  CHECK(parse_bytes("1.5 gb") == 1.5e9);
  CHECK(parse_bytes("3 bytes") == 3);
  CHECK(parse_bytes("128m", Dialect::hadoop) == 134'217'728);
  CHECK(parse_bandwidth("200MB/s") == 2e8);
  CHECK(parse_bandwidth("1MiB/s") == 1'048'576);
  for (const char* ten_gigabits : {"10Gbps", "10gbps", "10 Gb/s", "10Gbit/s", "1.25GB/s"})
    CHECK(parse_bandwidth(ten_gigabits) == 1.25e9);
}

TEST_CASE("the Flink dialect uses Flink's unit semantics") {
  CHECK(parse_seconds("1 m", Dialect::flink) == 60);
  CHECK(parse_seconds("250 millis", Dialect::flink) == 0.25);
  CHECK(parse_seconds("PT30S", Dialect::flink) == 30);
  CHECK(parse_seconds("P1DT1H1M0.5S", Dialect::flink) == 90'060.5);
  CHECK(parse_bytes("32kb", Dialect::flink) == 32'768);
  CHECK(parse_bytes("1 g", Dialect::flink) == 1'073'741'824);
  CHECK(parse_bytes("2 mebibytes", Dialect::flink) == 2'097'152);
  CHECK_THROWS_AS(parse_seconds("P1M", Dialect::flink), InputError);
  CHECK_THROWS_AS(parse_seconds("PT30S"), InputError);
}

TEST_CASE("ambiguous or invalid quantities are rejected") {
  for (const char* text : {"90", "", "s", "10MB", "1M", "1,5s", "1 000s", "nan s", "inf", "1e999s", "1e308y",
                           "-1s", "1s 1min", "1min30", "1h-30min"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_seconds(text), InputError);
  }
  for (const char* text : {"100", "10G", "10Gb", "10s", "1MB/s"})
    CHECK_THROWS_AS(parse_bytes(text), InputError);
  for (const char* text : {"100", "100mb/s", "1GBPS", "1GB"})
    CHECK_THROWS_AS(parse_bandwidth(text), InputError);
  CHECK_CONTAINS(capture_error([] { parse_seconds("90"); }), R"("90" has no unit: expected a duration)");
}

TEST_CASE("a number has at most one sign") {
  CHECK(parse_number("+5") == 5);
  CHECK(parse_number("-5") == -5);
  for (const char* text : {"+-5", "-+5", "++5", "+-0"}) CHECK_FALSE(parse_number(text).has_value());
  CHECK_THROWS_AS(parse_seconds("+-0s"), InputError);
}

TEST_CASE("counts, numbers, flags and choices are parsed and validated") {
  const Parameter attempts{.key = "k", .min = "1", .max = "unlimited", .type = ValueType::count};
  CHECK(std::get<int>(parse_value(attempts, "4.0")) == 4);
  CHECK(std::get<int>(parse_value(attempts, "Unlimited")) == unlimited_count);
  CHECK_CONTAINS(get_value_error(attempts, "2.5"), "not a whole number");
  CHECK_CONTAINS(get_value_error(attempts, "0"), "at least 1");
  CHECK_CONTAINS(get_value_error(attempts, "3e9"), "at most 2147483647");

  const Parameter share{.key = "k", .max = "1", .positive = true, .type = ValueType::number};
  CHECK(std::get<double>(parse_value(share, "5%")) == 0.05);
  CHECK_CONTAINS(get_value_error(share, "5"), "above 0 and at most 1");
  CHECK_CONTAINS(get_value_error(share, "0"), "out of range");
  CHECK_CONTAINS(get_value_error(share, "unlimited"), "cannot be unlimited");

  CHECK(std::get<bool>(parse_value({.key = "k", .type = ValueType::flag}, "TRUE")));
  const Parameter mode{.key = "k", .choices = {"off|none", "EXACTLY_ONCE"}, .type = ValueType::choice};
  CHECK(std::get<Choice>(parse_value(mode, "None")) == Choice{0});
  CHECK(std::get<Choice>(parse_value(mode, "exactly_once")) == Choice{1});
  CHECK_CONTAINS(get_value_error(mode, "exactly-once"), R"(did you mean "EXACTLY_ONCE"?)");
  CHECK(describe_values(mode) == "off or EXACTLY_ONCE");
  CHECK(describe_values(attempts) == R"(whole number, at least 1, or "unlimited")");
}

TEST_CASE("an overhead parameter defaults to zero when overheads are disabled") {
  const Parameter startup{.key = "k", .fallback = "3s", .overhead = true, .type = ValueType::duration};
  CHECK(Settings{}.resolve_value(startup) == Value{3_s});
  CHECK(Settings{{}, false}.resolve_value(startup) == Value{0_s});
  CHECK(Settings{{{"k", 2_s}}, false}.resolve_value(startup) == Value{2_s});
}

TEST_CASE("formatted quantities round up to the next unit") {
  CHECK(format_duration(0.25_s) == "250 ms");
  CHECK(format_duration(0.9996_s) == "1 s");
  CHECK(format_duration(12.34_s) == "12.3 s");
  CHECK(format_duration(59.96_s) == "1 min");
  CHECK(format_duration(-250_s) == "-4 min 10 s");
  CHECK(format_duration(3599.6_s) == "1 h");
  CHECK(format_duration(7500_s) == "2 h 5 min");
  CHECK(format_duration(273'600_s) == "3 d 4 h");
  CHECK(format_size(Bytes{512}) == "512 B");
  CHECK(format_size(1536_MiB) == "1.5 GiB");
  CHECK(format_size(1000_MiB) == "1000 MiB");
}

TEST_CASE("suggestions give the closest name or list all names") {
  constexpr std::array<std::string_view, 3> names{"racks", "rack_uplink", "name"};
  CHECK(find_closest_name("rakcs", names) == names[0]);
  CHECK(find_closest_name("uplink", names) == names[1]);
  CHECK(find_closest_name("NAME", names) == names[2]);
  CHECK(format_suggestion("colour", names) == "; expected racks, rack_uplink or name");
}

}  // namespace
}  // namespace faultline::test
