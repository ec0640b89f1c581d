#include "sim/parser/file_cache.hpp"

#include "sim/parser/files.hpp"
#include "sim/parser/network_reader.hpp"

namespace faultline::reading {

const std::string& FileCache::get_contents(const std::string& path) {
  if (!contents_.contains(path)) contents_.emplace(path, read_file(path));
  return contents_.at(path);
}

const logs::FailureLog& FileCache::get_failure_log(const std::string& path, const logs::LogOptions& options) {
  for (const ParsedLog& parsed : failure_logs_) {
    if (parsed.path == path && parsed.options == options) return parsed.log;
  }
  failure_logs_.push_back({path, options, logs::parse_failure_log(get_contents(path), path, options)});
  return failure_logs_.back().log;
}

const platform::Network& FileCache::get_network(const std::string& path) {
  if (!networks_.contains(path)) networks_.emplace(path, platform::read_network(get_contents(path), path));
  return networks_.at(path);
}

const std::vector<SwimRow>& FileCache::get_swim_rows(const std::string& path) {
  if (!swim_rows_.contains(path)) swim_rows_.emplace(path, parse_swim(get_contents(path), path));
  return swim_rows_.at(path);
}

}  // namespace faultline::reading
