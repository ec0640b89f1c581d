#pragma once

#include <array>
#include <string>
#include <type_traits>
#include <vector>

#include "analysis/execution/child_process.hpp"

namespace faultline {

/// Calls `function` in a forked process, where it may build a ResourceSolver, and returns its result: a
/// trivially copyable value, or a std::vector of them. An abort or exception fails the test. Assertions made
/// in the child are not counted, so return the figures and check them outside.
template <class Function>
auto run_in_child(const Function& function) {
  using Result = std::invoke_result_t<Function>;
  if constexpr (std::is_trivially_copyable_v<Result>) {
    return run_in_child([&] { return std::vector<std::array<Result, 1>>{{function()}}; }).front().front();
  } else {
    using Element = Result::value_type;
    static_assert(std::is_trivially_copyable_v<Element>);
    const std::string bytes = call_in_child([&] {
      const Result values = function();
      return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element));
    });
    Result values(bytes.size() / sizeof(Element));
    bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    return values;
  }
}

}  // namespace faultline
