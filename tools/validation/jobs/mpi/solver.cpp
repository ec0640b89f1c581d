// An iterative MPI job with application-level checkpoints. Each step sleeps in place of computing, and then
// all-reduces a vector. Rank 0 prints its progress.

#include <arpa/inet.h>
#include <mpi.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <format>
#include <functional>
#include <memory>
#include <numeric>
#include <print>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Vector = std::vector<std::uint64_t>;
using Stream = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

struct Options {
  std::string store_address;
  std::uint16_t store_port;
  int first_step;
  int step_count;
  Seconds step_time;
  int checkpoint_step_count;
  std::size_t collective_bytes;
  std::size_t state_bytes;
};

Options parse_options(const std::vector<std::string>& arguments) {
  return {.store_address = arguments.at(1),
          .store_port = static_cast<std::uint16_t>(std::stoi(arguments.at(2))),
          .first_step = std::stoi(arguments.at(3)),
          .step_count = std::stoi(arguments.at(4)),
          .step_time = Seconds{std::stod(arguments.at(5))},
          .checkpoint_step_count = std::stoi(arguments.at(6)),
          .collective_bytes = std::stoul(arguments.at(7)),
          .state_bytes = std::stoul(arguments.at(8))};
}

Stream open_request(const Options& options, std::string_view verb, int step, int rank) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(options.store_port),
                            .sin_addr = {inet_addr(options.store_address.c_str())},
                            .sin_zero = {}};
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw std::system_error{errno, std::generic_category(), "connect to " + options.store_address};
  Stream stream{fdopen(descriptor, "r+")};
  std::println(stream.get(), "{} {} {}", verb, step, rank);
  std::fflush(stream.get());
  return stream;
}

void write_checkpoint(const Options& options, int step, int rank, const Vector& state) {
  const Stream stream = open_request(options, "put", step, rank);
  std::fwrite(state.data(), sizeof state[0], state.size(), stream.get());
  if (std::fflush(stream.get()) != 0 || std::fgetc(stream.get()) == EOF)
    throw std::runtime_error{std::format("the store did not acknowledge step {} of rank {}", step, rank)};
}

void read_checkpoint(const Options& options, int rank, Vector& state) {
  const Stream stream = open_request(options, "get", options.first_step, rank);
  if (std::fread(state.data(), sizeof state[0], state.size(), stream.get()) != state.size())
    throw std::runtime_error{std::format("step {} of rank {} is truncated", options.first_step, rank)};
}

/// Sleeps in slices, so that the time for which the process is stopped does not count as work.
void simulate_compute(Seconds duration) {
  constexpr int slice_count = 8;
  const auto slice = std::chrono::duration_cast<Clock::duration>(duration / slice_count);
  auto deadline = Clock::now();
  for (int index = 0; index < slice_count; ++index) {
    deadline = std::max(deadline, Clock::now() - slice) + slice;
    std::this_thread::sleep_until(deadline);
  }
}

void report_progress(int rank, std::string_view event, std::uint64_t value) {
  if (rank != 0) return;
  std::println("{} {} {:.3f}", event, value,
               Seconds{std::chrono::system_clock::now().time_since_epoch()}.count());
  std::fflush(stdout);
}

void run_rank(const Options& options, int rank) {
  Vector state(options.state_bytes / sizeof(std::uint64_t));
  Vector values(options.collective_bytes / sizeof(std::uint64_t));
  MPI_Barrier(MPI_COMM_WORLD);
  report_progress(rank, "launched", options.first_step);
  if (options.first_step > 0) read_checkpoint(options, rank, state);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int step = options.first_step + 1; step <= options.step_count; ++step) {
    simulate_compute(options.step_time);
    std::ranges::iota(values, step * (rank + 1));
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_UINT64_T, MPI_SUM,
                  MPI_COMM_WORLD);
    const auto block =
        std::span{state}.subspan(step % (state.size() / values.size()) * values.size(), values.size());
    std::ranges::transform(block, values, block.begin(), std::plus{});
    report_progress(rank, "step", step);
    if (step % options.checkpoint_step_count != 0 || step == options.step_count) continue;
    write_checkpoint(options, step, rank, state);
    MPI_Barrier(MPI_COMM_WORLD);
    report_progress(rank, "checkpoint", step);
  }
  std::uint64_t checksum = std::reduce(state.begin(), state.end());
  MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  report_progress(rank, "checksum", checksum);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  try {
    run_rank(parse_options({argv, argv + argc}), rank);
  } catch (const std::exception& error) {
    std::println(stderr, "rank {}: {}", rank, error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
