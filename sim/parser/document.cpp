#include "sim/parser/document.hpp"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"

namespace faultline::reading {
namespace {

using Json = nlohmann::json;

/// Builds elements from SAX events. The parser reports no positions, so they are derived from the stream's
/// read offset.
class ElementBuilder final : public Json::json_sax_t {
 public:
  ElementBuilder(std::string_view text, SourceLocation start)
      : text_(text), stream_(std::string{text}), locator_(text, std::move(start)) {}

  Element build_root() && {
    Json::sax_parse(stream_, this, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() override { return add_literal(Element::Kind::null, "null"); }
  bool boolean(bool value) override { return add_literal(Element::Kind::scalar, value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return add_number(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return add_number(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return add_number(text); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool string(string_t& value) override {
    add_element(Element::Kind::scalar, find_string_start()).text = value;
    return true;
  }

  bool key(string_t& name) override {
    const SourceLocation location = locator_.get_location(find_string_start());
    const auto [first, is_new] = stack_.back().key_lines.emplace(name, location.line);
    if (!is_new) {
      const std::string note = location.line > 0 ? std::format(" (first on line {})", first->second) : "";
      throw InputError{location, "duplicate key " + quote_text(name) + note, DiagnosticCode::syntax_error};
    }
    stack_.back().element->children.push_back({.location = location, .key = name});
    return true;
  }

  bool start_object(std::size_t /*size*/) override { return open_container(Element::Kind::object); }
  bool start_array(std::size_t /*size*/) override { return open_container(Element::Kind::list); }
  bool end_object() override { return close_container(); }
  bool end_array() override { return close_container(); }

  bool parse_error(std::size_t byte_count, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::size_t offset = std::min(std::max<std::size_t>(byte_count, 1) - 1, text_.size());
    const std::string cause = "not valid JSON: " + describe_parse_error(error.what(), offset);
    throw InputError{locator_.get_location(offset), cause, DiagnosticCode::syntax_error};
  }

 private:
  struct OpenContainer {
    Element* element;
    std::map<std::string, int> key_lines{};
  };

  std::string describe_parse_error(std::string_view message, std::size_t offset) const {
    if (trim_text(text_).empty()) return "it is empty";
    if (text_.contains('\0')) return "it is not UTF-8 text";
    const bool at_bracket = offset < text_.size() && (text_[offset] == '}' || text_[offset] == ']');
    if (at_bracket && trim_text(text_.substr(0, offset)).ends_with(','))
      return std::format("remove the comma before this '{}'", text_[offset]);
    // The library gives the cause only in its message, between the location and a possibly long token.
    const std::size_t dash = message.find(" - ");
    message.remove_prefix(dash == std::string_view::npos ? message.find(' ') + 1 : dash + 3);
    const std::string_view cause = message.substr(0, message.find("; last read"));
    if (cause != "invalid literal") return std::string{cause};
    return "expected a number, true, false, null, or text in straight double quotes";
  }

  std::size_t get_offset() { return stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in); }
  std::size_t find_string_start() { return text_.rfind('"', get_offset() - 2); }

  Element& add_element(Element::Kind kind, std::size_t offset) {
    Element* element = &root_;
    if (stack_.empty()) {
      root_.location = locator_.get_location(offset);
    } else {
      Element& parent = *stack_.back().element;
      if (parent.kind == Element::Kind::list)
        parent.children.push_back({.location = locator_.get_location(offset)});
      element = &parent.children.back();
    }
    element->kind = kind;
    return *element;
  }

  bool add_literal(Element::Kind kind, std::string_view literal) {
    add_element(kind, get_offset() - literal.size()).text = literal;
    return true;
  }

  bool add_number(const std::string& digits) {
    // The parser has read one character past the number, unless the text ends there.
    add_element(Element::Kind::scalar, std::max(get_offset(), digits.size() + 1) - digits.size() - 1).text =
        digits;
    return true;
  }

  bool open_container(Element::Kind kind) {
    stack_.push_back({&add_element(kind, get_offset() - 1)});
    if (stack_.size() > limits::nesting_depth)
      throw InputError{locator_.get_location(get_offset() - 1),
                       std::format("nesting depth exceeds the limit of {}", limits::nesting_depth),
                       DiagnosticCode::limit_exceeded};
    return true;
  }

  bool close_container() {
    stack_.pop_back();
    return true;
  }

  std::string_view text_;
  std::istringstream stream_;
  OffsetLocator locator_;
  Element root_;
  std::vector<OpenContainer> stack_;
};

}  // namespace

const SourceLocation& OffsetLocator::get_location(std::size_t offset) {
  for (; location_.line > 0 && scan_offset_ < std::min(offset, text_.size()); ++scan_offset_) {
    const auto byte = static_cast<unsigned char>(text_[scan_offset_]);
    if (byte == '\n') {
      ++location_.line;
      location_.column = 1;
    } else if ((byte & 0xC0U) != 0x80U) {
      ++location_.column;
    }
  }
  return location_;
}

const Element* Element::find_child(std::string_view child_key) const {
  const auto found = std::ranges::find(children, child_key, &Element::key);
  return found == children.end() ? nullptr : &*found;
}

Element parse_document(std::string_view text, const SourceLocation& start) {
  return ElementBuilder{text, start}.build_root();
}

}  // namespace faultline::reading
