#include "tools/cli/console.hpp"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <format>
#include <print>
#include <sstream>
#include <string>
#include <system_error>

#include "analysis/report/text.hpp"
#include "sim/core/format.hpp"

namespace faultline {
namespace {

constexpr const char* erase_sequence = "\r\x1b[K";

Seconds get_wall_time() {
  return Seconds{std::chrono::duration<double>{std::chrono::steady_clock::now().time_since_epoch()}.count()};
}

}  // namespace

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw std::system_error{errno, std::generic_category(), "cannot write to standard output"};
}

void print_message(std::string_view label, std::string_view message) {
  std::string text = std::format("faultline: {}: ", label);
  std::istringstream lines{std::string{message}};
  for (std::string line; std::getline(lines, line);) text += sanitize_text(line) + '\n';
  std::fputs(text.c_str(), stderr);
}

ProgressBar::ProgressBar()
    : is_terminal_(isatty(STDERR_FILENO) != 0), started_(get_wall_time()), last_shown_(started_) {}

void ProgressBar::erase_line() const {
  if (last_shown_ != started_) std::fputs(erase_sequence, stderr);
}

void ProgressBar::show_progress(std::size_t completed, std::size_t total) {
  if (!is_terminal_) return;
  const Seconds now = get_wall_time();
  if (now - last_shown_ < 0.2_s) return;
  last_shown_ = now;
  const Seconds remaining =
      (now - started_) * (static_cast<double>(total - completed) / static_cast<double>(completed));
  constexpr std::size_t bar_width = 24;
  std::print(stderr, "{}[{:{}}] {} of {} runs, about {} left", erase_sequence,
             std::string(bar_width * completed / total, '#'), bar_width, completed, total,
             format_duration(Seconds{std::ceil(remaining.value())}));
}

}  // namespace faultline
