#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/diagnostic.hpp"
#include "sim/parser/document.hpp"

namespace faultline::reading {

struct XmlElement {
  std::string name;
  SourceLocation location;
  std::map<std::string, std::string, std::less<>> attributes;
  std::string text;  ///< not trimmed
  std::vector<XmlElement> children;

  std::string get_attribute(std::string_view attribute, std::string_view default_value = {}) const;
  std::string require_attribute(std::string_view attribute) const;
  /// Throws InputError with the file, the line and the element name.
  [[noreturn]] void throw_error(std::string_view cause,
                                DiagnosticCode code = DiagnosticCode::invalid_value) const;
};

/// Returns the root element. Throws InputError.
XmlElement read_xml(const std::string& path);
/// The same from the contents of `path`.
XmlElement parse_xml(std::string_view text, const std::string& path);

}  // namespace faultline::reading
