#pragma once

#include <memory>
#include <string>

namespace faultline {

/// A location in a file, or a command-line argument (then `line` is 0).
struct SourceLocation {
  struct Source {
    std::string file;
    /// What supplied the value if the file's text did not: a flag such as "--set runs=5", or a default.
    std::string origin;
  };

  std::shared_ptr<const Source> source{};  ///< shared by the elements of a document; null if unknown
  int line = 0;                            ///< from 1; zero if unknown
  int column = 0;                          ///< from 1; zero if unknown

  static SourceLocation make_in_file(std::string file, int line = 0, int column = 0);
  static SourceLocation make_at_file_start(const std::string& path) { return make_in_file(path, 1, 1); }
  static SourceLocation make_for_origin(std::string origin, std::string file = {});
  /// "file:line:column" or "file: origin", without the parts that are unknown.
  std::string to_string() const;
};

}  // namespace faultline
