
#include <charconv>
#include <cstdint>
#include <format>

#include "analysis/import/settings/settings.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/text.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::import {
namespace {

constexpr const char* redacted_text = "redacted";

std::uint16_t parse_port(std::string_view text, const char* error_message) {
  text = trim_text(text);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc{} || end != text.data() + text.size()) throw InputError{error_message};
  return port;
}

std::string redact_cluster_manager(std::string_view value) {
  for (const std::string_view scheme : {"spark://", "k8s://", "mesos://"}) {
    if (value.starts_with(scheme)) return std::format("{}host", scheme);
  }
  for (const std::string_view name : {"yarn", "local"}) {
    if (value.starts_with(name)) return std::string{name};
  }
  return redacted_text;
}

/// Port 0 means any free port, which is the default of each such key.
std::string redact_address(const Parameter& parameter, std::string_view value) {
  const std::size_t colon = value.rfind(':');
  const std::uint16_t port = parse_port(colon == std::string_view::npos ? "" : value.substr(colon + 1),
                                        "its value is not HOST:PORT");
  return port == 0 ? std::string{parameter.fallback} : std::format("host:{}", port);
}

std::string redact_port_list(std::string_view value) {
  if (value.starts_with('[') && value.ends_with(']')) value = value.substr(1, value.size() - 2);
  std::vector<std::string> ports;
  for (const std::string_view port : split_text(value, ','))
    ports.push_back(std::to_string(parse_port(port, "its value is not a list of ports")));
  return join_strings(ports, ",");
}

}  // namespace

std::string redact_text(const Parameter& parameter, std::string_view value) {
  value = trim_text(value);
  if (is_size_or_percentage(parameter)) {
    const bool is_percentage =
        value.ends_with('%') && parse_number(trim_text(value.substr(0, value.size() - 1)));
    if (!is_percentage)
      parse_private_value({.key = {}, .type = ValueType::size, .dialect = parameter.dialect}, value);
    return std::string{value};
  }
  if (parameter.text_use == TextUse::cluster_manager) return redact_cluster_manager(value);
  if (parameter.text_use == TextUse::port) return redact_address(parameter, value);
  if (parameter.text_use == TextUse::port_list) return redact_port_list(value);
  if (value.empty()) throw InputError{"its value is empty"};
  // Hadoop reads "none" as the absence of a path.
  return value == "none" ? "none" : redacted_text;
}

Value parse_private_value(const Parameter& parameter, std::string_view value) {
  try {
    return parse_value(parameter, value);
  } catch (const InputError&) {
    throw InputError{"its value is not valid; expected " + describe_values(parameter)};
  }
}

bool is_numeric_id(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789_") == std::string_view::npos;
}

}  // namespace faultline::import
