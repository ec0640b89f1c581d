#include "analysis/storage/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <format>
#include <fstream>
#include <random>
#include <sstream>
#include <system_error>

#include "sim/core/input_error.hpp"

namespace faultline {
namespace {

/// Locks or unlocks `length` slots; zero means all. The lock belongs to the descriptor, not to the process,
/// so it also excludes other threads. Returns 0 or an errno value.
int set_lock(int descriptor, int command, short type, long slot, long length) {
  struct flock range{};
  range.l_type = type;
  range.l_start = slot;
  range.l_len = length;
  while (fcntl(descriptor, command, &range) != 0) {
    if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP || errno == EINVAL) break;  // unsupported
    if (errno != EINTR) return errno;
  }
  return 0;
}

}  // namespace

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw_write_error();
}

OutputFile::~OutputFile() {
  set_lock(descriptor_, F_OFD_SETLK, F_UNLCK, 0, 0);  // a child of another thread may share the descriptor
  close(descriptor_);
}

void OutputFile::throw_write_error() const {
  throw std::system_error{errno, std::generic_category(), "cannot write " + path_};
}

void OutputFile::append(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = write(descriptor_, text.data(), text.size());
    if (written < 0 && errno != EINTR) throw_write_error();
    if (written > 0) text.remove_prefix(written);
  }
}

void OutputFile::truncate(std::size_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw_write_error();
}

void OutputFile::sync() const {
  if (fdatasync(descriptor_) != 0) throw_write_error();
}

bool OutputFile::try_lock_slot(long slot) const {
  const int error = set_lock(descriptor_, F_OFD_SETLK, F_WRLCK, slot, 1);
  if (error != 0 && error != EACCES && error != EAGAIN) throw_write_error();
  return error == 0;
}

void OutputFile::lock(long slot) const {
  if (set_lock(descriptor_, F_OFD_SETLKW, F_WRLCK, slot, 1) != 0) throw_write_error();
}

bool has_parent_directory(const std::string& path) {
  std::error_code error;
  return !path.empty() &&
         std::filesystem::is_directory(std::filesystem::absolute(path, error).parent_path(), error);
}

void replace_file(const std::string& path, std::string_view text) {
  // Processes on several machines may write the same file at once.
  const std::string temp_path = std::format("{}.{:08x}.part", path, std::random_device{}());
  try {
    const OutputFile file{temp_path};
    file.append(text);
    file.sync();
    std::filesystem::rename(temp_path, path);
  } catch (const std::system_error& error) {
    unlink(temp_path.c_str());
    throw std::system_error{error.code(), "cannot write " + path};
  }
}

std::string read_bytes(const std::string& path) {
  const std::ifstream file{path, std::ios::binary};
  if (!file)
    throw InputError{std::format("{}: cannot open: {}", path, std::generic_category().message(errno))};
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

}  // namespace faultline
