#include "sim/parser/xml.hpp"

#include <pugixml.hpp>

#include <format>

#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"
#include "sim/parser/files.hpp"

namespace faultline::reading {
namespace {

XmlElement to_xml_element(pugi::xml_node node, OffsetLocator& locator, std::size_t depth) {
  XmlElement element{node.name(), locator.get_location(node.offset_debug()), {}, {}, {}};
  if (depth > limits::nesting_depth)
    element.throw_error(std::format("nesting depth exceeds the limit of {}", limits::nesting_depth),
                        DiagnosticCode::limit_exceeded);
  for (const pugi::xml_attribute attribute : node.attributes()) {
    if (!element.attributes.emplace(attribute.name(), attribute.value()).second)
      element.throw_error("duplicate attribute " + quote_text(attribute.name()));
  }
  for (const pugi::xml_node child : node) {
    if (child.type() == pugi::node_element) {
      element.children.push_back(to_xml_element(child, locator, depth + 1));
    } else {
      element.text += child.value();
    }
  }
  return element;
}

}  // namespace

std::string XmlElement::get_attribute(std::string_view attribute, std::string_view default_value) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? std::string{default_value} : found->second;
}

std::string XmlElement::require_attribute(std::string_view attribute) const {
  if (!attributes.contains(attribute))
    throw_error(std::format(R"("{}" is required)", attribute), DiagnosticCode::missing_key);
  return get_attribute(attribute);
}

void XmlElement::throw_error(std::string_view cause, DiagnosticCode code) const {
  throw InputError{location, cause, code, std::format("<{}>", name)};
}

XmlElement read_xml(const std::string& path) { return parse_xml(read_file(path), path); }

XmlElement parse_xml(std::string_view text, const std::string& path) {
  pugi::xml_document document;
  const pugi::xml_parse_result result = document.load_buffer(text.data(), text.size());
  OffsetLocator locator{text, SourceLocation::make_at_file_start(path)};
  if (!result)
    throw InputError{locator.get_location(result.offset),
                     std::format("not valid XML: {}", result.description()), DiagnosticCode::syntax_error};
  return to_xml_element(document.document_element(), locator, 0);
}

}  // namespace faultline::reading
