#pragma once

#include <span>
#include <string>
#include <string_view>

namespace faultline::fuzz {

/// Separates an input's file text from the target's extra argument.
inline constexpr char input_separator = '\x1e';

/// Parses an input as a command would, with its files in `directory`. May throw only InputError.
struct FuzzTarget {
  std::string_view name;
  void (*read)(const std::string& directory, std::string_view text, std::string_view extra);

  void run_input(const std::string& directory, std::string_view input) const;
};

std::span<const FuzzTarget> get_targets();

}  // namespace faultline::fuzz
