#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/workload.hpp"

namespace faultline::reading {

/// A SWIM trace records only byte counts. These parameters convert them to tasks and compute time.
struct SwimModel {
  Bandwidth map_rate;  ///< per core, for bytes read plus bytes written
  Bandwidth reduce_rate;
  Bytes split_size;
  Bytes bytes_per_reduce;
};

struct SwimRow {
  int line = 0;
  std::string name;
  Seconds submit;
  Bytes input;
  Bytes shuffle;
  Bytes output;
};

// Both throw InputError with `path` and the line.
std::vector<SwimRow> parse_swim(std::string_view contents, const std::string& path);
std::vector<Job> make_swim_jobs(std::span<const SwimRow> rows, const std::string& path,
                                const SwimModel& model);

}  // namespace faultline::reading
