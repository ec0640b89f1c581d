#pragma once

#include <cstdint>

#include "sim/core/units.hpp"

namespace faultline {

/// Selects which of a run's faults one simulation injects. See RareFaults for the last two modes.
struct FaultSelection {
  enum class Mode : std::uint8_t {
    none,         ///< the baseline
    as_drawn,     ///< all faults, without rare-failure sampling
    common_only,  ///< the common faults only
    given_rare,   ///< all faults, conditional on a rare one affecting the common-fault run
  };
  Mode mode = Mode::as_drawn;
  Seconds baseline_end{};    ///< decides which faults are rare
  Seconds common_run_end{};  ///< the end of the window in which rare faults are forced

  static const FaultSelection off;
  static const FaultSelection on;
  bool operator==(const FaultSelection&) const = default;
};

inline constexpr FaultSelection FaultSelection::off{Mode::none};
inline constexpr FaultSelection FaultSelection::on{Mode::as_drawn};

}  // namespace faultline
