#pragma once

#include <doctest/doctest.h>

#include <ostream>
#include <string>

namespace doctest {

// Must be in this namespace; otherwise doctest does not find it, and treats CHECK_FALSE as CHECK.
inline bool operator==(const std::string& text, const Contains& substring) {
  return substring.checkWith(text.c_str());
}

}  // namespace doctest

namespace faultline {

/// `CHECK(text == match_substring("part"))` prints the whole text when it fails.
inline doctest::Contains match_substring(const std::string& substring) {
  return doctest::Contains{substring.c_str()};
}

}  // namespace faultline
