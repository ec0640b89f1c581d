#pragma once

#include <string>
#include <string_view>

namespace faultline {

/// A file that is open for writing. Failures throw std::system_error with the path.
class OutputFile {
 public:
  /// Opens `path` for appending, and creates it if it is missing.
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void append(std::string_view text) const;
  void truncate(std::size_t size) const;
  /// Blocks until the appended data is durable.
  void sync() const;

  // Advisory locks on numbered slots, held until destruction. On a file system without locks, they succeed.
  bool try_lock_slot(long slot) const;
  void lock(long slot) const;

 private:
  [[noreturn]] void throw_write_error() const;

  std::string path_;
  int descriptor_;
};

/// Whether the directory in which `path` would be created exists.
bool has_parent_directory(const std::string& path);

/// Replaces the file atomically.
void replace_file(const std::string& path, std::string_view text);

/// Reads the file in binary mode. Throws InputError.
std::string read_bytes(const std::string& path);

}  // namespace faultline
