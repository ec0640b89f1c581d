#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "sim/core/text.hpp"
#include "sim/parser/section_readers.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::reading {
namespace {

constexpr double max_record_rate = 1e15;
/// One rate per minute of a day.
constexpr std::size_t max_profile_size = 1440;
constexpr double max_records = 1e24;

std::optional<double> parse_record_count(std::string_view text) {
  text = trim_text(text);
  if (text.ends_with("records")) text = trim_text(text.substr(0, text.rfind("records")));
  const std::size_t prefix =
      text.empty() ? std::string_view::npos : std::string_view{"kKMG"}.find(text.back());
  if (prefix == std::string_view::npos) return parse_number(text);
  const std::optional<double> number = parse_number(text.substr(0, text.size() - 1));
  return number ? std::optional{*number * std::pow(1000, std::max<std::size_t>(prefix, 1))} : std::nullopt;
}

/// Returns records per second.
double read_rate(const Entry& entry) {
  const std::string& text = entry.get_text();
  const std::vector<std::string_view> parts = split_text(text, '/');
  const std::optional<double> count = parts.size() == 2 ? parse_record_count(parts.front()) : std::nullopt;
  if (!count || *count < 0 || trim_text(parts.back()).find_first_of("smhd") != 0)
    entry.throw_error(quote_text(text) + R"( is not a record rate such as "80000/s" or "5M/min")");
  const double seconds = entry.call_with_context([&] {
    return parse_quantity({.key = "rate", .type = ValueType::duration}, std::format("1{}", parts.back()));
  });
  entry.check_limit(*count / seconds, max_record_rate, "records per second");
  return *count / seconds;
}

bool are_proportional(const std::vector<double>& a, const std::vector<double>& b) {
  const double ratio = std::accumulate(a.begin(), a.end(), 0.0) / std::accumulate(b.begin(), b.end(), 0.0);
  return std::ranges::equal(a, b, [&](double x, double y) { return std::abs(x - y * ratio) <= x * 1e-6; });
}

Records read_source(const Fields& fields, Stream& stream) {
  const Entry entry = fields.require_key("rate");
  Stream source_stream{stream.duration, {}, {}};
  for (const Entry& item : entry.get_items_or_self()) source_stream.daily_profile.push_back(read_rate(item));
  std::vector<double>& rates = source_stream.daily_profile;
  entry.check_limit(rates.size(), max_profile_size, "rates");
  if (std::ranges::min(rates) == std::ranges::max(rates)) rates.resize(1);

  const Records records{source_stream.integrate_profile(stream.duration)};
  if (!records.is_positive()) entry.throw_error("produces no records within workload.duration");
  if (stream.daily_profile.empty()) stream.daily_profile = rates;
  if (!are_proportional(stream.daily_profile, rates))
    entry.throw_error("must be proportional to the other sources' daily rates");
  return records;
}

}  // namespace

void compute_stream_totals(IdVector<StageId, Stage>& stages, const Fields& fields, const StreamKeys& keys,
                           Stream& stream) {
  Stage& stage = stages.back();
  Throughput& throughput = stage.stream.emplace();
  Records consumed;
  Bytes consumed_bytes;
  if (stage.from.empty()) {
    consumed = throughput.read = read_source(fields, stream);
    consumed_bytes = throughput.read_bytes = keys.record_size.value_or(Bytes{}) * consumed.value();
    throughput.retention = keys.retention;
  } else {
    fields.reject_keys({"rate", "retention"}, R"(applies only to a source, a stage with no "from")");
  }
  for (const Edge& edge : stage.from) {
    if (edge.build) fields.throw_at("from", "a stream is unbounded, so it cannot be a build input");
    const double copies = edge.exchange == Exchange::broadcast ? stage.tasks : 1;
    consumed += stages[edge.from].stream->emitted * copies;
    consumed_bytes += stages[edge.from].output * copies;
  }
  throughput.emitted = consumed * keys.selectivity;
  fields.get_object().check_limit(throughput.emitted.value(), max_records, "output records");
  throughput.state_change = Bytes{keys.state_change.value() * stream.duration.value()};
  stage.output =
      keys.record_size ? *keys.record_size * throughput.emitted.value() : consumed_bytes * keys.selectivity;
  stage.task_time = Distribution::make_constant(keys.record_time * (consumed.value() / stage.tasks));
}

}  // namespace faultline::reading
