#include "analysis/import/json.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <nlohmann/json.hpp>

#include "analysis/report/text.hpp"
#include "sim/parser/files.hpp"
#include "sim/scenario/quantity.hpp"

namespace faultline::import {
namespace {

/// Finds the end of each top-level object, so that the parser receives one at a time.
class ObjectSplitter {
 public:
  /// Consumes the front of `text` until an object is complete. Returns whether one is.
  bool consume_text(std::string_view& text) {
    if (depth_ == 0) {
      const std::string_view between = text.substr(0, text.find('{'));
      line_ += std::ranges::count(object_, '\n') + std::ranges::count(between, '\n');
      object_.clear();
      text.remove_prefix(between.size());
    }
    std::size_t length = 0;
    bool is_complete = false;
    while (length < text.size() && !is_complete) is_complete = consume_char(text[length++]);
    object_.append(text.substr(0, length));
    text.remove_prefix(length);
    return is_complete;
  }

  const std::string& get_object() const { return object_; }
  bool is_in_object() const { return depth_ > 0; }
  std::ptrdiff_t get_line(std::size_t byte) const {
    return line_ + std::ranges::count(std::string_view{object_}.substr(0, byte), '\n');
  }

 private:
  bool consume_char(char character) {
    if (in_string_) {
      in_string_ = escaped_ || character != '"';
      escaped_ = !escaped_ && character == '\\';
      return character == '\n';  // Malformed: fail in the parser now, not at end of file.
    }
    in_string_ = character == '"';
    depth_ += character == '{' ? 1 : character == '}' ? -1 : 0;
    return depth_ == 0;
  }

  std::string object_;
  std::ptrdiff_t line_ = 1;
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

nlohmann::json parse_object(const ObjectSplitter& splitter, const std::string& path) {
  try {
    return nlohmann::json::parse(splitter.get_object());
  } catch (const nlohmann::json::parse_error& error) {
    // The parser's own message quotes the file, which may contain passwords.
    throw InputError{std::format("{}:{}: not valid JSON in UTF-8", path, splitter.get_line(error.byte - 1))};
  } catch (const nlohmann::json::out_of_range&) {
    throw InputError{std::format("{}:{}: a number is too large", path, splitter.get_line(0))};
  }
}

}  // namespace

JsonView::JsonView() {
  static const nlohmann::json null_value;
  value_ = &null_value;
}

bool JsonView::has_value() const { return !value_->is_null(); }

JsonView JsonView::operator[](std::string_view key) const {
  const auto found = value_->find(key);
  return found == value_->end() ? JsonView{} : JsonView{*found};
}

double JsonView::get_number(double fallback) const {
  return value_->is_number() ? value_->get<double>() : parse_number(get_text()).value_or(fallback);
}

int JsonView::get_int(int fallback) const {
  return static_cast<int>(std::clamp(get_number(fallback), -2e9, 2e9));
}

std::string JsonView::get_text() const {
  if (value_->is_string()) return value_->get<std::string>();
  return value_->is_number() || value_->is_boolean() ? value_->dump() : "";
}

std::vector<JsonView> JsonView::get_items() const {
  return value_->is_array() ? std::vector<JsonView>(value_->begin(), value_->end()) : std::vector<JsonView>{};
}

std::vector<std::pair<std::string, JsonView>> JsonView::get_members() const {
  std::vector<std::pair<std::string, JsonView>> members;
  if (!value_->is_object()) return members;
  for (const auto& [key, value] : value_->items()) members.emplace_back(key, value);
  return members;
}

bool for_each_object(const std::string& path, const std::function<void(JsonView)>& on_object,
                     const JsonScanOptions& options) {
  ObjectSplitter splitter;
  reading::read_file_stream(path, [&](std::streambuf& stream) {
    std::array<char, 1U << 16U> block{};
    while (const std::streamsize count = stream.sgetn(block.data(), block.size())) {
      std::string_view text{block.data(), static_cast<std::size_t>(count)};
      while (splitter.consume_text(text)) {
        if (!splitter.is_in_object() && options.filter && !options.filter(splitter.get_object())) continue;
        const nlohmann::json object = parse_object(splitter, path);
        on_object(JsonView{object});
        if (options.only_first) return;
      }
    }
  });
  return !splitter.is_in_object();
}

void read_all_objects(const std::string& path, const std::function<void(JsonView)>& on_object) {
  if (!for_each_object(path, on_object)) reject_file(path, "is truncated: it ends inside a JSON object");
}

std::vector<Setting> read_settings(JsonView object, const std::string& path) {
  std::vector<Setting> settings;
  for (const auto& [key, value] : object.get_members()) settings.push_back({key, value.get_text(), path});
  return settings;
}

std::string quote_json(std::string_view text) { return nlohmann::json(sanitize_text(text)).dump(); }

}  // namespace faultline::import
