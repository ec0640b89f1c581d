#include "analysis/execution/serialization.hpp"

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <mutex>
#include <ranges>
#include <set>
#include <sstream>
#include <type_traits>

#include "analysis/execution/worker.hpp"
#include "analysis/metrics/run_metrics.hpp"
#include "sim/scenario/platform_network.hpp"

namespace cereal {  // argument-dependent lookup finds these for the types of every namespace
namespace {

/// Returns a copy of `text` that is never freed.
const char* intern_text(const std::string& text) {
  static std::mutex mutex;
  static std::set<std::string> texts;
  const std::scoped_lock lock{mutex};
  return texts.insert(text).first->c_str();
}

}  // namespace

// A structured binding pack covers every member, so a new member cannot be omitted by mistake.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
template <class Archive, class Struct>
  requires std::is_aggregate_v<Struct> && (!std::ranges::range<Struct>)
void serialize([[maybe_unused]] Archive& archive, Struct& value) {
  [[maybe_unused]] auto& [... members] = value;
  (archive(members), ...);
}
#pragma GCC diagnostic pop

template <class Archive, class Dimension>
void serialize(Archive& archive, faultline::Quantity<Dimension>& quantity) {
  archive(binary_data(&quantity, sizeof quantity));
}

/// A string literal has a different address in each program, so its text is sent.
template <class Archive>
void serialize(Archive& archive, faultline::Rule& rule) {
  for (const char** literal : {&rule.description, &rule.key}) {
    std::optional<std::string> text;
    if (*literal != nullptr) text = *literal;
    archive(text);
    if constexpr (Archive::is_loading::value) *literal = text ? intern_text(*text) : nullptr;
  }
}

}  // namespace cereal

namespace faultline {

template <class T>
std::string encode_message(const T& value) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(value);
  return std::move(bytes).str();
}

template <class T>
T decode_message(const std::string& bytes) {
  std::istringstream stream{bytes};
  T value;
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

template std::string encode_message(const EventLog&);
template std::string encode_message(const RunMetrics&);
template std::string encode_message(const RunResult&);
template std::string encode_message(const Scenario&);
template std::string encode_message(const WorkerRequest&);
template Scenario decode_message(const std::string&);
template WorkerRequest decode_message(const std::string&);
template EventLog decode_message(const std::string&);
template RunMetrics decode_message(const std::string&);
template RunResult decode_message(const std::string&);

}  // namespace faultline
