#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/import/draft.hpp"

namespace faultline::import {

/// A view of a parsed value. Log formats vary by version, so a missing member reads as empty.
class JsonView {
 public:
  JsonView();
  explicit JsonView(const nlohmann::json& value) : value_(&value) {}

  /// Present and not null.
  bool has_value() const;
  JsonView operator[](std::string_view key) const;
  /// Also parses a numeric string.
  double get_number(double fallback = 0) const;
  int get_int(int fallback = 0) const;
  /// Converts a number of milliseconds.
  Seconds get_time() const { return Seconds{get_number() / 1e3}; }
  /// A string, or the JSON text of a number or boolean.
  std::string get_text() const;
  std::vector<JsonView> get_items() const;
  std::vector<std::pair<std::string, JsonView>> get_members() const;

 private:
  const nlohmann::json* value_;
};

struct JsonScanOptions {
  /// Receives an object's text before parsing; returning false skips the object.
  std::function<bool(std::string_view)> filter{};
  bool only_first = false;
};

/// Streams the objects of a file that contains them concatenated or in one array, one in memory at a time.
/// Returns false if the file ends inside an object. Throws InputError with the line of a malformed object.
bool for_each_object(const std::string& path, const std::function<void(JsonView)>& on_object,
                     const JsonScanOptions& options = {});

/// Like for_each_object(), but throws InputError if the file is truncated.
void read_all_objects(const std::string& path, const std::function<void(JsonView)>& on_object);

/// Returns the members of `object`, which is in the file `path`.
std::vector<Setting> read_settings(JsonView object, const std::string& path);

/// Returns a valid JSON string literal for any bytes in `text`.
std::string quote_json(std::string_view text);

}  // namespace faultline::import
