#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/import/settings/settings.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"
#include "sim/parser/xml.hpp"

namespace faultline::import {
namespace {

/// Follows Hadoop's Configuration class.
class HadoopConfiguration {
 public:
  void load_file(const std::string& path, std::size_t depth = 0) {
    if (depth > limits::nesting_depth || ++file_count_ > 1000) reject_file(path, "includes itself");

    const reading::XmlElement root = reading::read_xml(path);
    if (root.name != "configuration" && depth == 0) root.throw_error("expected <configuration>");
    read_element(root, path, depth);
  }

  std::vector<Setting> expand_settings() const {
    std::vector<Setting> settings;
    for (const Setting& setting : settings_) {
      if (&setting != &settings_[latest_.at(setting.key)]) continue;
      settings.push_back({setting.key, expand_variables(setting.value), setting.source});
    }
    return settings;
  }

 private:
  void read_element(const reading::XmlElement& element, const std::string& path, std::size_t depth) {
    const std::string name = element.name.substr(element.name.find(':') + 1);  // without the namespace
    if (name == "property") read_property(element, path);
    if (name == "include") include_file(element, path, depth);
    if (name != "configuration" && name != "fallback") return;
    for (const reading::XmlElement& child : element.children) read_element(child, path, depth);
  }

  void include_file(const reading::XmlElement& element, const std::string& path, std::size_t depth) {
    const std::string target = reading::resolve_path(path, element.require_attribute("href"));
    if (std::error_code ignored; std::filesystem::is_regular_file(target, ignored)) {
      load_file(target, depth + 1);
    } else if (element.children.empty()) {
      element.throw_error("the included file in href does not exist");
    } else {
      read_element(element.children.front(), path, depth);
    }
  }

  void read_property(const reading::XmlElement& property, const std::string& path) {
    const auto get_field = [&](std::string_view name) {
      const auto child = std::ranges::find(property.children, name, &reading::XmlElement::name);
      if (child == property.children.end()) return property.get_attribute(name);
      // A template placeholder parses as a child element.
      return child->children.empty() ? child->text : '<' + child->children.front().name + '>';
    };
    const std::string key{trim_text(get_field("name"))};
    if (key.empty() || final_keys_.contains(key)) return;
    if (get_field("final") == "true") final_keys_.insert(key);
    if (get_field("value").empty()) return;
    latest_[key] = settings_.size();
    settings_.push_back({key, get_field("value"), path});
  }

  /// The cluster's environment differs from this machine's, so environment variables count as unset.
  std::optional<std::string> find_variable(const std::string& name) const {
    if (latest_.contains(name)) return settings_[latest_.at(name)].value;
    const std::size_t dash = name.find('-');
    return name.starts_with("env.") && dash != std::string::npos ? std::optional{name.substr(dash + 1)}
                                                                 : std::nullopt;
  }

  /// Expands leftmost first, up to an unknown variable. The residue of a cycle is invalid for every used key.
  std::string expand_variables(std::string value) const {
    constexpr int max_substitutions = 20;
    for (int count = 0; count < max_substitutions; ++count) {
      const std::size_t close = value.find('}', value.find("${"));
      if (close == std::string::npos) break;
      const std::size_t open = value.rfind("${", close);
      const auto replacement = find_variable(value.substr(open + 2, close - open - 2));
      if (!replacement) break;
      value.replace(open, close - open + 1, *replacement);
    }
    return value;
  }

  std::vector<Setting> settings_;
  std::map<std::string, std::size_t> latest_;  ///< indices into `settings_`
  std::set<std::string> final_keys_;
  int file_count_ = 0;
};

}  // namespace

std::vector<Setting> read_hadoop_xml(std::span<const std::string> paths) {
  HadoopConfiguration configuration;
  for (const bool defaults : {true, false}) {
    for (const std::string& path : paths) {
      if (to_lower(path).ends_with("-default.xml") == defaults) configuration.load_file(path);
    }
  }
  return configuration.expand_settings();
}

}  // namespace faultline::import
