#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/metrics/strategy_result.hpp"
#include "sim/parser/reader.hpp"

namespace faultline {

/// Throws InputError if an expectation names a field that results do not have.
void check_fields(std::span<const Expectation> expectations);

/// One message per expectation that `results` do not meet. A field without a value meets no range.
std::vector<std::string> find_unmet_expectations(std::span<const Expectation> expectations,
                                                 std::span<const StrategyResult> results);

}  // namespace faultline
