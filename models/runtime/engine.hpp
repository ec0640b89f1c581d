#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "sim/core/ids.hpp"
#include "sim/scenario/catalog.hpp"

namespace faultline {

class FileSystem;
class World;

/// Receives job results. An engine accounts a job's work before it reports the result.
class JobListener {
 public:
  virtual void succeeded(JobId job) = 0;
  /// The job failed, and the engine has accounted its work as abandoned.
  virtual void failed(JobId job, std::string cause) = 0;

 protected:
  ~JobListener() = default;
};

/// The master's view of a job that has not ended.
enum class StallReason : std::uint8_t {
  other,
  running,           ///< its tasks appear to be running
  unassigned_tasks,  ///< its tasks wait for a worker that may take them
  connector,         ///< a stream waits for its source or sink
};

struct Stall {
  std::string cause;
  StallReason reason = StallReason::other;
};

inline constexpr const char* unresponsive_host_cause = "stalled by an unresponsive worker or storage";

/// A master, its workers, and their recovery protocol.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Also called again for a job that failed, and while the master is down.
  virtual void submit(JobId job) = 0;
  /// Why `job` has not ended. The text is identical for the same reason.
  virtual std::string why_stuck(JobId job) const = 0;
  /// why_stuck() with its reason, which lets the client report a cause that the master cannot observe.
  virtual Stall describe_stall(JobId job) const { return {why_stuck(job)}; }
  /// The run has ended: stops all work and accounts it, as abandoned if its job has not ended.
  virtual void shut_down() = 0;
};

/// An engine's entry in the engine catalog.
struct EngineType {
  EngineSchema schema;
  std::function<std::unique_ptr<Engine>(World&, FileSystem&, JobListener&, const Settings&)> make;
};

}  // namespace faultline
