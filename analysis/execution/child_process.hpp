#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace faultline {

/// A child process threw, aborted or was killed.
class ChildError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One end of a bidirectional message channel between a process and its child.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  int get_descriptor() const { return descriptor_; }
  /// A message to a process that has exited is dropped; the next receive_message() reports the exit.
  void send_message(std::string_view message) const { send_message(Kind::message, message); }
  /// nullopt if the peer has exited. Rethrows the peer's exception as InputError or ChildError.
  std::optional<std::string> receive_message() const;

 private:
  friend class ChildProcess;
  enum class Kind : std::uint8_t { message, input_error, other_error };
  void send_message(Kind kind, std::string_view text) const;

  int descriptor_;
};

/// A child process. It is killed when this object is destroyed or the thread that started it exits.
class ChildProcess {
 public:
  using EntryPoint = std::function<void(const Channel& parent)>;
  /// Forks, which is safe only in a single-threaded process such as a worker.
  explicit ChildProcess(const EntryPoint& main);
  /// Spawns `program` with one `argument`, without forking. The program must call run_spawned_main().
  ChildProcess(const std::string& program, const std::string& argument);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  int get_descriptor() const { return channel_->get_descriptor(); }
  void send_message(std::string_view message) const { channel_->send_message(message); }
  /// Throws InputError if the child threw it, and ChildError if it ended in any other way.
  std::string receive_message();
  /// Ends the child's input and waits for it to exit.
  void close_and_wait();

  [[noreturn]] static void run_spawned_main(const EntryPoint& main);

 private:
  /// Returns the child's end.
  Channel open_channel();
  [[noreturn]] static void run_main(const EntryPoint& main, const Channel& parent);
  int wait_for_exit();

  std::optional<Channel> channel_;
  std::optional<int> pid_;
};

/// Calls `function` in a child process and returns its result. Throws as receive_message() does.
std::string call_in_child(const std::function<std::string()>& function);

}  // namespace faultline
