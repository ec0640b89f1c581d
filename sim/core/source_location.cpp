#include "sim/core/source_location.hpp"

#include <format>
#include <utility>

namespace faultline {

SourceLocation SourceLocation::make_in_file(std::string file, int line, int column) {
  return {std::make_shared<const Source>(Source{std::move(file), {}}), line, column};
}

SourceLocation SourceLocation::make_for_origin(std::string origin, std::string file) {
  return {std::make_shared<const Source>(Source{std::move(file), std::move(origin)})};
}

std::string SourceLocation::to_string() const {
  if (!source) return {};
  const auto& [file, origin] = *source;
  if (!origin.empty()) return file.empty() ? origin : std::format("{}: {}", file, origin);
  if (line == 0) return file;
  return column == 0 ? std::format("{}:{}", file, line) : std::format("{}:{}:{}", file, line, column);
}

}  // namespace faultline
