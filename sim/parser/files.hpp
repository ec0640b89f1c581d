#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace faultline::reading {

/// Passes the file to `consume_stream`, decompressed if its name ends in ".gz", ".zst" or ".zstd", optionally
/// followed by Spark's ".inprogress" or ".compact". Throws InputError.
void read_file_stream(const std::string& path, const std::function<void(std::streambuf&)>& consume_stream);
/// Returns the entire decompressed content.
std::string read_file(const std::string& path);
/// Like read_file(), but removes a byte-order mark. Accepts only UTF-8 and single-byte encodings.
std::string read_text(const std::string& path);
/// read_text() for the `contents` of a file that is already read.
std::string_view decode_text(std::string_view contents, const std::string& path);
/// Resolves `path` relative to the directory of `scenario_path`.
std::string resolve_path(const std::string& scenario_path, const std::string& path);

}  // namespace faultline::reading
