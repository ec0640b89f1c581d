#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/source_location.hpp"

namespace faultline::reading {

/// Converts byte offsets to locations. Offsets must not decrease, because the text is scanned only once.
class OffsetLocator {
 public:
  /// Lines are counted from `start.line`; if it is zero, every offset maps to `start`.
  OffsetLocator(std::string_view text, SourceLocation start) : text_(text), location_(std::move(start)) {}
  /// Columns count characters, not bytes.
  const SourceLocation& get_location(std::size_t offset);

 private:
  std::string_view text_;
  SourceLocation location_;
  std::size_t scan_offset_ = 0;
};

/// A JSON value with its location. Numbers and booleans are kept as text, because the parameter determines
/// how to parse them.
struct Element {
  enum class Kind : std::uint8_t { null, scalar, list, object };

  Kind kind = Kind::null;
  SourceLocation location{};
  std::string key{};  ///< in the enclosing object
  std::string text{};
  std::vector<Element> children{};  ///< in source order

  const Element* find_child(std::string_view child_key) const;
};

/// Parses JSON with comments. Throws InputError, including for a duplicate key.
Element parse_document(std::string_view text, const SourceLocation& start);

}  // namespace faultline::reading
