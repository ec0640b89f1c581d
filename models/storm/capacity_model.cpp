#include "models/storm/capacity_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "sim/resources/flow.hpp"

namespace faultline::storm {
namespace {

/// A utilization within this distance of 1 counts as 1.
constexpr double utilization_epsilon = 1e-11;
constexpr int max_iterations = 60;

}  // namespace

CapacityModel::CapacityModel(World& world, const Config& config, const Topology& topology,
                             const TaskInputTable& inputs, const std::vector<Spout>& spouts)
    : world_(world), config_(config), topology_(topology), inputs_(inputs), spouts_(spouts) {
  for (const TaskId task : redirected_.get_ids())
    redirected_[task] = unavailable_[task] ? 0 : redirected_[task];
  propagate_rates(redirected_);
  redirected_totals_ = compute_totals(redirected_);
}

void CapacityModel::propagate_rates(InputRates& rates) const {
  for (const Topology::Component& producer : topology_.get_components()) {
    const auto get_emitted = [&](int task_index) {
      const TaskId task = producer.get_task(task_index);
      return unavailable_[task] ? 0 : rates[task] * producer.selectivity;
    };
    double total = 0;
    for (int task_index = 0; task_index < producer.stage->tasks; ++task_index)
      total += get_emitted(task_index);
    for (const auto& [id, exchange] : producer.consumers) {
      const Topology::Component& consumer = topology_.get_components()[id];
      for (int task_index = 0; task_index < consumer.stage->tasks; ++task_index) {
        const TaskId task = consumer.get_task(task_index);
        const Fraction share = exchange == Exchange::broadcast ? 1 : topology_.get_tasks()[task].share;
        rates[task] += exchange == Exchange::forward ? get_emitted(task_index) : total * share;
      }
    }
  }
}

// Replays go to the tasks that missed them. The rest is distributed like new tuples of equal total work.
InputRates CapacityModel::compute_rates(const std::vector<double>& speeds) const {
  InputRates rates(unavailable_.size(), 0.0);
  double redirected = 0;
  for (const auto& [spout, task, speed] : std::views::zip(spouts_, topology_.get_spouts(), speeds)) {
    if (speed <= 0) continue;
    const Spout::Demand demand = spout.get_demand();
    const ProcessingTotals& nominal = spout.get_estimate().executed;
    const double redirected_share = topology_.is_wide() ? demand.redirected.get_ratio(redirected_totals_) : 0;
    const ProcessingTotals distributed =
        demand.executed.subtract_clamped(redirected_totals_ * redirected_share);
    redirected += redirected_share * speed;
    rates[task] = speed * spout.get_records().value() *
                  (nominal.get_ratio(nominal) > 0 ? distributed.get_ratio(nominal) : 1);
  }
  propagate_rates(rates);
  for (const TaskId task : rates.get_ids()) rates[task] += redirected_[task] * redirected;
  return rates;
}

ProcessingTotals CapacityModel::compute_totals(const InputRates& rates) const {
  ProcessingTotals total;
  for (const TaskId task : rates.get_ids()) {
    if (!unavailable_[task]) total += topology_.get_component(task).per_record * rates[task];
  }
  return total;
}

void CapacityModel::add_compute(const InputRates& rates, double seconds, Load& load) const {
  for (const TaskId task : rates.get_ids()) {
    const Work work = topology_.get_component(task).per_record.work * (rates[task] * seconds);
    if (!unavailable_[task] && rates[task] > 0) load.add_compute(get_node(task), work);
  }
}

// Aggregates by node, so that the cost of an exchange does not grow with the tasks per node.
std::vector<NodeBytes> CapacityModel::sum_by_node(const Topology::Component& component,
                                                  const InputRates& rates, Bytes record_size) const {
  IdVector<NodeId, Bytes> by_node(world_.cluster().get_machine_count());
  for (int task_index = 0; task_index < component.stage->tasks; ++task_index) {
    const TaskId task = component.get_task(task_index);
    if (!unavailable_[task]) by_node[get_node(task)] += record_size * rates[task];
  }
  std::vector<NodeBytes> portions;
  for (const NodeId node : by_node.get_ids()) {
    if (by_node[node].is_positive()) portions.push_back({node, by_node[node]});
  }
  return portions;
}

void CapacityModel::add_transfers(const InputRates& rates, double seconds, Load& load) const {
  for (const Topology::Component& producer : topology_.get_components()) {
    for (const auto& [node, bytes] : sum_by_node(producer, rates, producer.read_size * seconds))
      load.add_receive({node}, {}, bytes);
    const std::vector<NodeBytes> senders =
        sum_by_node(producer, rates, producer.emitted_size * (producer.selectivity * seconds));
    Bytes sent;
    for (const auto& [node, bytes] : senders) {
      sent += bytes;
      if (producer.consumers.empty()) load.add_send({node}, {}, bytes);
    }
    for (const auto& [id, exchange] : producer.consumers) {
      const Topology::Component& consumer = topology_.get_components()[id];
      const double* first = &rates[consumer.get_task(0)];
      const double input_rate = std::accumulate(first, first + consumer.stage->tasks, 0.0);
      if (exchange == Exchange::forward || senders.empty() || input_rate <= 0) continue;
      const double copies = exchange == Exchange::broadcast ? consumer.stage->tasks : 1;
      load.add_exchange(senders, sum_by_node(consumer, rates, sent * (copies / input_rate)));
    }
  }
}

Load CapacityModel::make_load(const InputRates& rates, Seconds duration) const {
  Load load(world_.cluster());
  add_compute(rates, duration.value(), load);
  add_transfers(rates, duration.value(), load);
  return load;
}

// The time that one second of load takes on the busiest core or link, measured with an empty flow.
double CapacityModel::get_load_utilization(Load load) const {
  return Flow(world_, std::move(load), {0, 0}, {[] {}}).get_uncontended_duration().value();
}

double CapacityModel::get_utilization(const std::vector<double>& speeds) const {
  const Hosts& hosts = world_.get_hosts();
  return get_load_utilization(make_load(compute_rates(speeds), 1_s)) /
         std::min(hosts[world_.cluster().get_source()].cpu_factor,
                  hosts[world_.cluster().get_sink()].cpu_factor);
}

// Utilization is piecewise linear in the cap, so the secant method converges in one or two steps.
bool CapacityModel::cap_speeds(std::vector<double>& speeds) const {
  const auto apply_cap = [&](double cap) {
    std::vector<double> capped = speeds;
    for (double& speed : capped) speed = std::min(speed, cap);
    return capped;
  };
  double feasible = 0;
  double infeasible = std::ranges::max(speeds);
  double cap = infeasible;
  double last_cap = 0;
  double last_utilization = 0;
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const double utilization = get_utilization(apply_cap(cap));
    if (iteration == 0 && utilization <= 1 + utilization_epsilon) return false;
    (utilization <= 1 + utilization_epsilon ? feasible : infeasible) = cap;
    if (std::abs(utilization - 1) <= utilization_epsilon) break;
    const double next = cap + (1 - utilization) * (cap - last_cap) / (utilization - last_utilization);
    last_utilization = utilization;
    last_cap = std::exchange(cap, next > feasible && next < infeasible ? next : (feasible + infeasible) / 2);
  }
  speeds = apply_cap(feasible);
  return true;
}

bool CapacityModel::limit_speeds(std::vector<double>& speeds) const {
  if (topology_.is_wide()) return cap_speeds(speeds);
  if (get_utilization(speeds) <= 1 + utilization_epsilon) return false;
  // No tuple leaves its worker, so each node's cap is computed separately first.
  std::map<NodeId, std::vector<std::size_t>> by_node;
  for (std::size_t index = 0; index < speeds.size(); ++index) {
    if (speeds[index] > 0) by_node[get_node(topology_.get_spouts()[index])].push_back(index);
  }
  for (const auto& [node, spout_indices] : by_node) {
    std::vector<double> node_speeds(speeds.size(), 0.0);
    for (const std::size_t spout_index : spout_indices) node_speeds[spout_index] = speeds[spout_index];
    cap_speeds(node_speeds);
    for (const std::size_t spout_index : spout_indices) speeds[spout_index] = node_speeds[spout_index];
  }
  cap_speeds(speeds);
  return true;
}

Seconds CapacityModel::estimate_queue_time(const InputRates& rates) const {
  // Threads share a node's cores equally, so the bottleneck is the busiest thread on the busiest node.
  IdVector<NodeId, Work> by_node(world_.cluster().get_machine_count());
  const auto get_work = [&](TaskId task) {
    return unavailable_[task] ? Work{} : topology_.get_component(task).per_record.work * rates[task];
  };
  for (const TaskId task : rates.get_ids()) by_node[get_node(task)] += get_work(task);
  const auto get_pressure = [&](TaskId task) {
    const NodeId node = get_node(task);
    const Work core_work = std::max(get_work(task), by_node[node] / world_.cluster().node.cores);
    return std::pair{get_work(task).is_positive() ? core_work / world_.get_hosts()[node].cpu_factor : Work{},
                     get_work(task)};
  };
  TaskId busiest{};
  for (const TaskId task : rates.get_ids())
    busiest = get_pressure(task) > get_pressure(busiest) ? task : busiest;

  const Hosts& hosts = world_.get_hosts();
  const double sink_factor = hosts[world_.cluster().get_sink()].cpu_factor;
  if (!get_work(busiest).is_positive() || hosts[world_.cluster().get_source()].cpu_factor < sink_factor)
    return 0_s;
  const Seconds full_queue_time{topology_.get_component(busiest).depth *
                                static_cast<double>(config_.get_queue_size()) / rates[busiest]};
  if (full_queue_time <= config_.message_timeout) return full_queue_time;  // no timeout, for any bottleneck
  Load compute(world_.cluster());
  add_compute(rates, 1, compute);
  return sink_factor < 1 || get_load_utilization(std::move(compute)) > 0.999 ? full_queue_time : 0_s;
}

}  // namespace faultline::storm
