#include "sim/parser/entry.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "sim/core/format.hpp"
#include "sim/core/suggest.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/section_readers.hpp"

namespace faultline::reading {
namespace {

struct DistributionKeys {
  DistributionKind kind = DistributionKind::constant;
  std::optional<double> shape;
  std::optional<double> sigma;
};

const Table<DistributionKeys>& get_distribution_table() {
  static const Table<DistributionKeys> table{
      {&DistributionKeys::kind,
       {.key = "dist",
        .help = "The distribution type.",
        .choices = {"constant", "exponential", "weibull", "lognormal", "uniform"}}},
      make_structured_row("mean", "duration", "The mean. uniform requires two of mean, min and max."),
      {&DistributionKeys::shape,
       {.key = "shape", .help = "weibull: the shape. Below 1 is bursty.", .min = "0.1", .max = "100"}},
      {&DistributionKeys::sigma,
       {.key = "sigma", .help = "lognormal: the standard deviation of the logarithm.", .max = "5"}},
      make_structured_row("min", "duration", "uniform: the minimum."),
      make_structured_row("max", "duration", "uniform: the maximum.")};
  return table;
}

std::optional<Seconds> read_time(const Fields& fields, std::string_view key, const Parameter& owner) {
  const auto entry = fields.find_entry(key);
  if (!entry) return std::nullopt;
  Parameter time{
      .key = key, .bare_unit = owner.bare_unit, .type = ValueType::duration, .dialect = owner.dialect};
  if (owner.max != "unlimited") time.max = owner.max;
  if (key != "min") {
    time.min = owner.min;
    time.positive = owner.positive;
  }
  return std::get<Seconds>(read_value(*entry, time));
}

Distribution read_uniform_distribution(const Fields& fields, const Parameter& owner) {
  const auto mean = read_time(fields, "mean", owner);
  auto min = read_time(fields, "min", owner);
  auto max = read_time(fields, "max", owner);
  if (mean && min && !max) max = 2 * *mean - *min;
  if (mean && max && !min) min = 2 * *mean - *max;
  if (!min || !max)
    fields.get_object().throw_error("a uniform distribution requires two of mean, min and max",
                                    DiagnosticCode::missing_key);
  if (*min < 0_s) fields.throw_at("max", "exceeds twice the mean, so min would be negative");
  if (*min > *max) fields.get_object().throw_error("requires min <= mean <= max");

  const Seconds midpoint = (*min + *max) / 2;
  if (mean && std::abs((*mean - midpoint).value()) > 1e-9 * midpoint.value())
    fields.throw_at("mean", "must be the midpoint of min and max, {}", format_duration(midpoint));
  return {.kind = DistributionKind::uniform, .mean = midpoint, .min = *min, .max = *max};
}

/// Reads `{"dist": ...}`. Durations use the syntax of `parameter`, and the mean must be in its range.
Distribution read_distribution(const Entry& entry, const Parameter& parameter) {
  const Fields fields{entry, get_distribution_table().parameters()};
  const DistributionKeys keys = fields.bind_table(get_distribution_table());
  using enum DistributionKind;
  if (keys.kind != weibull) fields.reject_keys({"shape"}, R"(applies only with "dist": "weibull")");
  if (keys.kind != lognormal) fields.reject_keys({"sigma"}, R"(applies only with "dist": "lognormal")");
  if (keys.kind == uniform) return read_uniform_distribution(fields, parameter);

  fields.reject_keys({"min", "max"}, R"(applies only with "dist": "uniform")");
  fields.require_key("mean");
  if (keys.kind == weibull) fields.require_key("shape");
  if (keys.kind == lognormal) fields.require_key("sigma");
  Distribution distribution = Distribution::make_constant(read_time(fields, "mean", parameter).value_or(0_s));
  if (!distribution.mean.is_positive()) return distribution;  // With a mean of zero, every sample is zero.
  distribution.kind = keys.kind;
  distribution.shape = keys.shape.value_or(distribution.shape);
  distribution.sigma = keys.sigma.value_or(distribution.sigma);
  return distribution;
}

}  // namespace

void Entry::expect_kind(Element::Kind kind) const {
  static constexpr std::array<std::string_view, 4> names{"null", "a single value", "a list [...]",
                                                         "an object {...}"};
  if (element_->kind == kind) return;
  const std::string actual = element_->kind == Element::Kind::scalar
                                 ? quote_text(element_->text)
                                 : std::string{names.at(std::to_underlying(element_->kind))};
  throw_error(std::format("expected {}, not {}", names.at(std::to_underlying(kind)), actual));
}

const std::string& Entry::get_text() const {
  expect_kind(Element::Kind::scalar);
  return element_->text;
}

std::vector<Entry> Entry::get_children(Element::Kind kind) const {
  expect_kind(kind);
  std::vector<Entry> entries;
  entries.reserve(element_->children.size());
  for (const Element& child : element_->children) {
    const std::string segment = is_list() ? std::to_string(entries.size()) : child.key;
    entries.emplace_back(child, path_.empty() ? segment : path_ + '.' + segment);
  }
  return entries;
}

std::vector<Entry> Entry::get_items_or_self() const {
  if (!is_list()) return {*this};
  if (element_->children.empty()) throw_error("the list is empty");
  return get_items();
}

Diagnostic Entry::make_warning(std::string_view cause) const {
  return {.key = path_,
          .message = format_diagnostic_message(get_location(), path_, cause),
          .location = get_location()};
}

void Entry::throw_error(std::string_view cause, DiagnosticCode code) const {
  throw InputError{get_location(), cause, code, path_};
}

std::size_t Entry::require_name(std::string_view noun, std::string_view name,
                                std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw_error(std::format("unknown {} {}{}", noun, quote_text(name), format_suggestion(name, names)));
  return found - names.begin();
}

Value read_value(const Entry& entry, const Parameter& parameter) {
  if (parameter.type == ValueType::distribution && entry.is_object())
    return read_distribution(entry, parameter);
  if (parameter.type == ValueType::choice_by_name && entry.is_object()) {
    const Parameter member_parameter{
        .key = parameter.key, .choices = parameter.member_choices, .type = ValueType::choice};
    ChoiceByName choices;
    for (const Entry& member : entry.get_members()) {
      if (!member.is_null())
        choices.by_name[member.get_key()] = std::get<Choice>(read_value(member, member_parameter));
    }
    return choices;
  }
  // A text parameter whose default is comma-separated also accepts a JSON list.
  if (parameter.type == ValueType::text && parameter.fallback.contains(',') && entry.is_list()) {
    std::string items;
    for (const Entry& item : entry.get_items_or_self()) items += (items.empty() ? "" : ",") + item.get_text();
    return items;
  }
  const std::string& text = entry.get_text();
  return entry.call_with_context([&] { return parse_value(parameter, text); });
}

Fields::Fields(Entry object, std::span<const Parameter> parameters, const KeyExplainer& explain_key)
    : object_(std::move(object)), parameters_(parameters) {
  for (const Entry& member : object_.get_members()) {
    const Parameter* parameter = find_parameter(parameters, member.get_key());
    if (parameter == nullptr) {
      std::string cause = explain_key ? explain_key(member.get_key()) : "";
      if (cause.empty()) cause = "unknown key" + format_suggestion(member.get_key(), list_keys(parameters));
      member.throw_error(cause, DiagnosticCode::unknown_key);
    }
    if (member.is_null()) continue;
    const auto [first, is_new] = entries_.emplace(parameter->key, member);
    if (!is_new) member.throw_error("is already set as " + quote_text(first->second.get_key()));
  }
}

std::optional<Entry> Fields::find_entry(std::string_view key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? std::nullopt : std::optional{found->second};
}

Entry Fields::require_key(std::string_view key) const {
  if (!has_key(key)) object_.throw_error(quote_text(key) + " is required", DiagnosticCode::missing_key);
  return entries_.at(key);
}

std::vector<std::string> Fields::read_strings(std::string_view key) const {
  if (!has_key(key)) return {};
  return {std::from_range, entries_.at(key).get_items_or_self() | std::views::transform(&Entry::get_text)};
}

void Fields::reject_keys(std::initializer_list<std::string_view> keys, std::string_view cause) const {
  for (const std::string_view key : keys) {
    if (const auto entry = find_entry(key)) entry->throw_error(cause);
  }
}

Settings Fields::read_settings() const {
  Settings settings;
  for (const Parameter& parameter : parameters_) {
    if (const auto entry = find_entry(parameter.key); entry && parameter.structure.empty())
      settings.user_values.emplace(parameter.key, read_value(*entry, parameter));
  }
  return settings;
}

Section get_distribution_section() { return {"DISTRIBUTION", get_distribution_table().parameters()}; }

}  // namespace faultline::reading
