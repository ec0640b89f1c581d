#pragma once

#include <cstddef>
#include <string_view>

#include "sim/core/units.hpp"

namespace faultline {

/// Writes to standard output. Throws std::system_error on failure, such as a full disk.
void print_result(std::string_view text);

/// Writes "faultline: LABEL: MESSAGE" to standard error, with control characters replaced.
void print_message(std::string_view label, std::string_view message);

/// A progress bar of runs on standard error, if that is a terminal. The destructor erases it.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { erase_line(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show_progress(std::size_t completed, std::size_t total);
  void erase_line() const;

 private:
  bool is_terminal_;
  Seconds started_;
  Seconds last_shown_;
};

}  // namespace faultline
