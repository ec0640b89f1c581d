#include "analysis/execution/worker.hpp"

#include <format>

#include "analysis/execution/sample_run.hpp"
#include "analysis/execution/serialization.hpp"
#include "sim/resources/resource_solver.hpp"

namespace faultline {
namespace {

std::string execute_request(const WorkerRequest& request, const Scenario& scenario, ResourceSolver& solver,
                            const Simulator& simulator) {
  const auto simulate = [&](FaultSelection faults) {
    return simulator(solver, scenario, scenario.strategies.at(request.strategy), request.run, faults);
  };
  if (const auto faults = request.recorded_faults)
    return call_in_child([&] { return encode_message(simulate(*faults)); });
  return encode_message(sample_run(scenario, request.run, [&](FaultSelection faults) {
    try {
      return decode_message<RunMetrics>(
          call_in_child([&] { return encode_message(compute_run_metrics(simulate(faults), scenario)); }));
    } catch (const ChildError& error) {
      if (faults != FaultSelection::off) throw;
      throw ChildError{std::format("in its fault-free baseline: {}", error.what())};
    }
  }));
}

void serve_cluster(const Channel& parent, std::string message, const Simulator& simulator) {
  Scenario scenario;
  std::optional<ResourceSolver> solver;
  for (; !message.empty(); message = parent.receive_message().value_or("")) {
    const auto request = decode_message<WorkerRequest>(message);
    if (!request.scenario.empty()) scenario = decode_message<Scenario>(request.scenario);
    if (!solver) solver.emplace(scenario.cluster);
    parent.send_message(execute_request(request, scenario, *solver, simulator));
  }
}

}  // namespace

std::string make_worker_signature(EngineCatalog catalog) {
  std::string signature = "version " FAULTLINE_VERSION;
  for (const EngineSchema& engine : catalog) {
    signature += std::format("\nengine {}:", engine.name);
    for (const Parameter& parameter : engine.parameters)
      signature += std::format(" {}={}", parameter.key, parameter.fallback);
  }
  return signature;
}

void serve_requests(const Channel& parent, EngineCatalog catalog, const Simulator& simulator) {
  parent.send_message(make_worker_signature(catalog));
  // A process can build only one solver, and a fork costs less than starting the program again.
  while (const auto first_request = parent.receive_message()) {
    call_in_child([&] {
      serve_cluster(parent, *first_request, simulator);
      return std::string{};
    });
  }
}

void run_worker(const EngineRegistry& engines) {
  ChildProcess::run_spawned_main([&](const Channel& parent) {
    serve_requests(parent, engines.get_catalog(), std::bind_front(&EngineRegistry::simulate_run, &engines));
  });
}

}  // namespace faultline
