#pragma once

#include <string>

namespace faultline {

/// Marks the current test as skipped. CTest shows its file as skipped, unless another test in it fails.
void report_skip(const std::string& reason);

}  // namespace faultline
