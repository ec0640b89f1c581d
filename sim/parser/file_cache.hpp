#pragma once

#include <list>
#include <map>
#include <string>

#include "sim/parser/logs/failure_log.hpp"
#include "sim/parser/swim.hpp"
#include "sim/scenario/network.hpp"

namespace faultline::reading {

/// The files that a scenario references, by path. Each is read and parsed on first use, so all points of a
/// sweep see the same contents. Every function throws InputError; errors are not cached.
class FileCache {
 public:
  /// Decompressed, as read_file() returns them.
  const std::string& get_contents(const std::string& path);
  const logs::FailureLog& get_failure_log(const std::string& path, const logs::LogOptions& options);
  const platform::Network& get_network(const std::string& path);
  const std::vector<SwimRow>& get_swim_rows(const std::string& path);

 private:
  struct ParsedLog {
    std::string path;
    logs::LogOptions options;
    logs::FailureLog log;
  };

  std::map<std::string, std::string> contents_;
  std::list<ParsedLog> failure_logs_;
  std::map<std::string, platform::Network> networks_;
  std::map<std::string, std::vector<SwimRow>> swim_rows_;
};

}  // namespace faultline::reading
