#include "analysis/execution/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <format>
#include <system_error>
#include <utility>

#include "sim/core/input_error.hpp"

namespace faultline {
namespace {

constexpr int spawned_channel_descriptor = 3;

/// Repeats a read or write until `size` bytes are transferred. Returns false if the peer has exited.
template <class Byte, class Transfer>
bool transfer_all_bytes(Byte* bytes, std::size_t size, const Transfer& transfer) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t byte_count = transfer(bytes + done, size - done);
    if (byte_count < 0 && errno == EINTR) continue;
    if (byte_count <= 0) return false;
    done += byte_count;
  }
  return true;
}

std::string describe_exit(int status) {
  if (WIFSIGNALED(status))
    return std::format("the process ended on signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  return std::format("the process exited with status {} and no result", WEXITSTATUS(status));
}

/// The message kind, then the payload length.
using FrameHeader = std::array<std::uint64_t, 2>;

}  // namespace

Channel::~Channel() { close(descriptor_); }

void Channel::send_message(Kind kind, std::string_view text) const {
  const FrameHeader header{static_cast<std::uint64_t>(kind), text.size()};
  std::string frame(reinterpret_cast<const char*>(header.data()), sizeof header);
  frame += text;
  transfer_all_bytes(frame.data(), frame.size(), [&](const char* bytes, std::size_t size) {
    return ::send(descriptor_, bytes, size, MSG_NOSIGNAL);
  });
}

std::optional<std::string> Channel::receive_message() const {
  const auto read_some = [&](char* bytes, std::size_t size) { return read(descriptor_, bytes, size); };
  FrameHeader header{};
  if (!transfer_all_bytes(reinterpret_cast<char*>(header.data()), sizeof header, read_some))
    return std::nullopt;
  const auto [kind, size] = header;
  std::string text(size, '\0');
  if (!transfer_all_bytes(text.data(), size, read_some)) return std::nullopt;
  if (static_cast<Kind>(kind) == Kind::input_error) throw InputError{text};
  if (static_cast<Kind>(kind) == Kind::other_error) throw ChildError{text};
  return text;
}

Channel ChildProcess::open_channel() {
  std::array<int, 2> descriptors{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, descriptors.data()) != 0)
    throw std::system_error{errno, std::generic_category(), "cannot open a channel to a new process"};
  channel_.emplace(descriptors[0]);
  return Channel{descriptors[1]};
}

ChildProcess::ChildProcess(const std::string& program, const std::string& argument) {
  const Channel to_parent = open_channel();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, to_parent.get_descriptor(), spawned_channel_descriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, spawned_channel_descriptor + 1);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
  // Ctrl-C signals the whole process group, but only the parent decides whether it stops the child.
  sigset_t blocked_signals;
  sigemptyset(&blocked_signals);
  sigaddset(&blocked_signals, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::string mutable_argument = argument;
  const std::array<char*, 3> argv{program_invocation_name, mutable_argument.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, program.c_str(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw ChildError{std::format("cannot start {}: {}", program, std::generic_category().message(error))};
  pid_ = pid;
}

void ChildProcess::run_spawned_main(const EntryPoint& main) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // if the parent has already exited, the channel is closed
  prctl(PR_SET_NAME, program_invocation_short_name);  // otherwise "exe", from /proc/self/exe
  std::signal(SIGCHLD, SIG_DFL);                      // an inherited SIG_IGN would discard exit statuses
  run_main(main, Channel{spawned_channel_descriptor});
}

ChildProcess::ChildProcess(const EntryPoint& main) {
  const Channel to_parent = open_channel();
  const pid_t parent = getpid();
  std::fflush(nullptr);  // otherwise both processes would write the buffered output
  const pid_t pid = fork();
  if (pid < 0) throw std::system_error{errno, std::generic_category(), "cannot start a process"};
  if (pid > 0) {
    pid_ = pid;
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);  // the parent exited before prctl()
  channel_.reset();
  run_main(main, to_parent);
}

void ChildProcess::run_main(const EntryPoint& main, const Channel& parent) {
  // The parent reports a crash; its signal handlers must not run here.
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, SIG_DFL);
  try {
    main(parent);
  } catch (const InputError& error) {
    parent.send_message(Channel::Kind::input_error, error.what());
  } catch (const std::exception& error) {
    parent.send_message(Channel::Kind::other_error, error.what());
  } catch (...) {
    parent.send_message(Channel::Kind::other_error, "an exception of unknown type");
  }
  _exit(0);  // skips the parent's destructors and exit handlers
}

ChildProcess::~ChildProcess() {
  if (!pid_) return;
  kill(*pid_, SIGKILL);
  wait_for_exit();
}

void ChildProcess::close_and_wait() {
  if (pid_ && shutdown(get_descriptor(), SHUT_WR) == 0) wait_for_exit();
}

int ChildProcess::wait_for_exit() {
  int status = 0;
  while (waitpid(*pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_.reset();
  return status;
}

std::string ChildProcess::receive_message() {
  if (auto message = channel_->receive_message()) return std::move(*message);
  throw ChildError{pid_ ? describe_exit(wait_for_exit()) : "the process has ended"};
}

std::string call_in_child(const std::function<std::string()>& function) {
  return ChildProcess{[&](const Channel& parent) { parent.send_message(function()); }}.receive_message();
}

}  // namespace faultline
