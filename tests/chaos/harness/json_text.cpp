#include "tests/chaos/harness/json_text.hpp"

#include <format>

namespace faultline::chaos {

JsonText::JsonText(std::string_view text) : json_(std::format(R"("{}")", text)) {}
JsonText::JsonText(double number) : json_(std::format("{:.6g}", number)) {}
JsonText::JsonText(Seconds time) : json_(std::format(R"("{}s")", time.value())) {}

JsonText JsonText::make_object(const JsonMembers& members, std::string_view separator) {
  JsonText text;
  for (const auto& [key, value] : members)
    text.json_ += std::format(R"({}"{}": {})", text.json_.empty() ? "" : separator, key, value.json_);
  text.json_ = "{" + text.json_ + "}";
  return text;
}

JsonText JsonText::make_array(const std::vector<JsonText>& items, std::string_view separator) {
  JsonText text;
  for (const JsonText& item : items)
    text.json_.append(text.json_.empty() ? "" : separator).append(item.json_);
  text.json_ = "[" + text.json_ + "]";
  return text;
}

}  // namespace faultline::chaos
