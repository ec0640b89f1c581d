#include "sim/parser/files.hpp"

#include <array>
#include <boost/iostreams/filter/gzip.hpp>
#include <boost/iostreams/filter/zstd.hpp>
#include <boost/iostreams/filtering_streambuf.hpp>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "sim/core/format.hpp"
#include "sim/core/input_error.hpp"
#include "sim/core/limits.hpp"
#include "sim/core/text.hpp"

namespace faultline::reading {
namespace {

[[noreturn]] void reject_file(const std::string& path, std::string_view cause,
                              DiagnosticCode code = DiagnosticCode::unreadable_file) {
  throw InputError{SourceLocation::make_in_file(path), cause, code};
}

}  // namespace

void read_file_stream(const std::string& path, const std::function<void(std::streambuf&)>& consume_stream) {
  namespace io = boost::iostreams;
  constexpr std::streamsize buffer_size = 1U << 16U;
  std::ifstream file{path, std::ios::binary};
  if (!file) reject_file(path, "cannot open: " + std::generic_category().message(errno));
  std::filesystem::path name = to_lower(path);
  if (name.extension() == ".inprogress" || name.extension() == ".compact") name.replace_extension();
  try {
    io::filtering_istreambuf stream;
    if (name.extension() == ".gz") stream.push(io::gzip_decompressor{}, buffer_size);
    if (name.extension() == ".zst" || name.extension() == ".zstd")
      stream.push(io::zstd_decompressor{}, buffer_size);
    stream.push(*file.rdbuf(), buffer_size);
    consume_stream(stream);
  } catch (const io::gzip_error&) {
    reject_file(path, "cannot read: truncated or corrupt gzip file");
  } catch (const io::zstd_error&) {
    reject_file(path, "cannot read: truncated or corrupt zstd file");
  } catch (const std::ios::failure& failure) {
    reject_file(path, "cannot read: " + failure.code().message());
  }
}

std::string read_file(const std::string& path) {
  std::string text;
  read_file_stream(path, [&](std::streambuf& stream) {
    std::array<char, 1U << 16U> block{};
    while (const std::streamsize count = stream.sgetn(block.data(), block.size())) {
      text.append(block.data(), count);
      if (Bytes{static_cast<double>(text.size())} > limits::file_size)
        reject_file(path, "size exceeds the limit of " + format_size(limits::file_size),
                    DiagnosticCode::limit_exceeded);
    }
  });
  return text;
}

std::string read_text(const std::string& path) { return std::string{decode_text(read_file(path), path)}; }

std::string_view decode_text(std::string_view contents, const std::string& path) {
  const std::string_view text = strip_byte_order_mark(contents);
  if (text.contains('\0')) reject_file(path, "not UTF-8 text; save it as CSV or text in UTF-8");
  return text;
}

std::string resolve_path(const std::string& scenario_path, const std::string& path) {
  return std::filesystem::path{scenario_path}.parent_path() / path;
}

}  // namespace faultline::reading
