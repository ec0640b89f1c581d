#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/core/units.hpp"

namespace faultline::chaos {

/// The JSON text of one value in a scenario file.
class JsonText {
 public:
  // Implicit, so that scenarios read as they do in a file.
  // NOLINTBEGIN(google-explicit-constructor)
  JsonText(const char* text) : JsonText(std::string_view{text}) {}
  JsonText(const std::string& text) : JsonText(std::string_view{text}) {}
  JsonText(std::string_view text);
  JsonText(bool flag) : json_(flag ? "true" : "false") {}
  JsonText(int count) : json_(std::to_string(count)) {}
  JsonText(double number);
  JsonText(Seconds time);
  // NOLINTEND(google-explicit-constructor)

  using JsonMembers = std::vector<std::pair<std::string, JsonText>>;
  static JsonText make_object(const JsonMembers& members, std::string_view separator = ", ");
  static JsonText make_array(const std::vector<JsonText>& items, std::string_view separator = ", ");

  const std::string& get_json() const { return json_; }

 private:
  JsonText() = default;

  std::string json_;
};

using JsonMembers = JsonText::JsonMembers;

}  // namespace faultline::chaos
