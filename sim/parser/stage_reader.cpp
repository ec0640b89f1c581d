#include <algorithm>
#include <format>
#include <span>
#include <utility>

#include "sim/core/limits.hpp"
#include "sim/parser/section_readers.hpp"

#include "sim/core/text.hpp"

namespace faultline::reading {
namespace {

struct StageKeys : StreamKeys {
  std::optional<std::string> name;
  std::optional<int> tasks;
  Bytes input;
  Bytes output;
  bool blocking = false;
  std::optional<Bytes> state;
  double skew = 1;
  std::optional<Sink> sink;
};

const Table<StageKeys>& get_stage_table() {
  static const Table<StageKeys> table{
      {&StageKeys::name, {.key = "name", .help = "Unique in its job. Unset: stage0, stage1, ..."}},
      {&StageKeys::tasks,
       {.key = "tasks", .help = "The task count. Required unless task_time is a list.", .min = "1"}},
      make_structured_row("task_time", "duration, distribution, or a list of durations with one per task",
                          "Compute time per task on one core. Required except in a stream."),
      {&StageKeys::input,
       {.key = "input", .fallback = "0B", .help = "Total bytes read from storage.", .max = "1000PB"}},
      {&StageKeys::output,
       {.key = "output",
        .fallback = "0B",
        .help = "Total bytes sent to each consumer stage, or to the sink.",
        .max = "1000PB"}},
      make_structured_row("from", "list of stage names or objects", "The input stages."),
      {&StageKeys::blocking,
       {.key = "blocking", .fallback = "false", .help = "Reads all its input before it computes."}},
      {&StageKeys::state,
       {.key = "state",
        .help = "The final checkpoint size; constant in a stream. Unset: the build inputs, plus the output "
                "if blocking.",
        .max = "1000PB"}},
      {&StageKeys::skew,
       {.key = "skew", .fallback = "1", .help = "Largest task size divided by the mean.", .min = "1"}},
      {&StageKeys::sink,
       {.key = "sink",
        .help = "The destination of a final stage's output. The last three are for streams. Unset: storage, "
                "or transactional in a stream.",
        .choices = {"storage", "client", "transactional", "flushing", "buffered"}}},
      make_structured_row("rate", R"(records per time, such as "80000/s", or a list of them)",
                          "stream: a source's arrival rate. A list divides each day into equal intervals."),
      {&StageKeys::record_size,
       {.key = "record_size",
        .help = "stream: the size of each record emitted, or read by a source. Unset: the input size.",
        .max = "1TB"}},
      {&StageKeys::record_time,
       {.key = "record_time",
        .fallback = "0s",
        .help = "stream: compute time per input record on one core.",
        .max = "1d"}},
      {&StageKeys::selectivity,
       {.key = "selectivity",
        .fallback = "1",
        .help = "stream: output records per input record.",
        .max = "1000000"}},
      {&StageKeys::retention,
       {.key = "retention",
        .fallback = "unlimited",
        .help = "stream: how long a source retains a record.",
        .min = "1s",
        .max = "unlimited"}},
      {&StageKeys::state_change,
       {.key = "state_change",
        .fallback = "unlimited",
        .help = "stream: the state rewrite rate at the mean record rate. It sets the size of incremental "
                "checkpoints.",
        .max = "unlimited"}}};
  return table;
}

struct EdgeKeys : Edge {
  std::string stage;
};

const Table<EdgeKeys>& get_edge_table() {
  static const Table<EdgeKeys> table{
      {&EdgeKeys::stage, {.key = "stage", .help = "The input stage."}},
      {&EdgeKeys::exchange,
       {.key = "exchange",
        .fallback = "all-to-all",
        .help = "Each task reads a share of every producer task, one producer task, or all output.",
        .choices = {"all-to-all", "forward", "broadcast"}}},
      {&EdgeKeys::build,
       {.key = "build",
        .fallback = "false",
        .help = "Consumed completely before the other inputs, as in a hash join."}}};
  return table;
}

/// A stage before sorting. Its edges contain indices into the file's stage list.
struct ParsedStage {
  Fields fields;
  StageKeys keys;
  Stage stage;
};

void read_task_time(const Fields& fields, const StageKeys& keys, Stage& stage) {
  const Entry task_time = fields.require_key("task_time");
  if (!task_time.is_list()) {
    stage.task_time = std::get<Distribution>(
        read_value(task_time, {.key = "task_time", .max = "100y", .type = ValueType::distribution}));
    return;
  }
  fields.reject_keys({"skew"}, "conflicts with a list in task_time");
  const Parameter time{.key = "task_time", .max = "100y", .type = ValueType::duration};
  std::vector<Seconds> times;
  for (const Entry& item : task_time.get_items_or_self())
    times.push_back(std::get<Seconds>(read_value(item, time)));
  stage.tasks = static_cast<int>(times.size());
  if (keys.tasks && *keys.tasks != stage.tasks)
    fields.throw_at("tasks", "is {}, but task_time lists {} tasks", *keys.tasks, stage.tasks);
  stage.task_time = std::move(times);
}

void reject_inapplicable_keys(const Fields& fields, const StageKeys& keys, bool is_stream) {
  const bool is_streaming_sink = keys.sink ? *keys.sink >= Sink::transactional : is_stream;
  if (!is_stream) {
    constexpr std::string_view cause = "applies only to a stream, which requires workload.duration";
    fields.reject_keys({"rate", "record_size", "record_time", "selectivity", "retention", "state_change"},
                       cause);
    if (is_streaming_sink) fields.reject_keys({"sink"}, cause);
    return;
  }
  fields.reject_keys({"task_time", "input", "output"},
                     "does not apply to a stream; use rate, record_time, record_size and selectivity");
  if (keys.blocking) fields.reject_keys({"blocking"}, "must be false in a stream, whose input is unbounded");
  if (!is_streaming_sink)
    fields.reject_keys({"sink"}, "must be transactional, flushing or buffered in a stream");
  if (!keys.state) fields.reject_keys({"state_change"}, R"(applies only with "state")");
}

ParsedStage read_stage(const Entry& entry, std::size_t stage_index, bool is_stream) {
  Fields fields{entry, get_stage_table().parameters()};
  const StageKeys keys = fields.bind_table(get_stage_table());
  reject_inapplicable_keys(fields, keys, is_stream);
  Stage stage{.name = keys.name.value_or(std::format("stage{}", stage_index)),
              .tasks = keys.tasks.value_or(0),
              .input = keys.input,
              .output = keys.output,
              .blocking = keys.blocking,
              .state = keys.state.value_or(keys.blocking ? keys.output : Bytes{}),
              .skew = keys.skew,
              .sink = keys.sink.value_or(is_stream ? Sink::transactional : Sink::storage)};
  if (is_stream || !fields.require_key("task_time").is_list()) fields.require_key("tasks");
  if (!is_stream) read_task_time(fields, keys, stage);

  if (trim_text(stage.name).empty()) fields.throw_at("name", "is empty");
  fields.get_or_parent("tasks").check_limit(stage.tasks, limits::tasks_per_stage, "tasks");
  if (stage.skew > stage.tasks)
    fields.throw_at("skew", "{} exceeds the task count, {}", stage.skew, stage.tasks);
  return {std::move(fields), keys, std::move(stage)};
}

std::vector<std::string_view> collect_unique_names(const IdVector<StageId, ParsedStage>& parsed_stages) {
  std::vector<std::string_view> names;
  for (const ParsedStage& parsed : parsed_stages) {
    if (std::ranges::contains(names, parsed.stage.name))
      parsed.fields.throw_at("name", "duplicate stage name {}", quote_text(parsed.stage.name));
    names.emplace_back(parsed.stage.name);
  }
  return names;
}

Edge read_edge(const Entry& entry, std::span<const std::string_view> names) {
  EdgeKeys keys = entry.is_object() ? read_object(entry, get_edge_table()) : EdgeKeys{{}, entry.get_text()};
  keys.from = static_cast<StageId>(entry.require_name("stage", keys.stage, names));
  return static_cast<const Edge&>(keys);
}

void read_input_edges(ParsedStage& consumer, const IdVector<StageId, ParsedStage>& parsed_stages,
                      std::span<const std::string_view> names) {
  const auto from = consumer.fields.find_entry("from");
  if (!from) return;
  Stage& stage = consumer.stage;
  for (const Entry& entry : from->is_list() ? from->get_items() : from->get_items_or_self()) {
    const Edge edge = read_edge(entry, names);
    const ParsedStage& producer = parsed_stages[edge.from];
    const std::string name = quote_text(producer.stage.name);
    if (std::ranges::contains(stage.from, edge.from, &Edge::from))
      entry.throw_error(name + " is listed twice");
    if (edge.exchange == Exchange::forward && producer.stage.tasks != stage.tasks) {
      entry.throw_error(std::format("a forward exchange needs equal task counts, but {} has {} and {} has {}",
                                    name, producer.stage.tasks, quote_text(stage.name), stage.tasks));
    }
    producer.fields.reject_keys({"sink"}, std::format("applies only to a final stage, but {} reads this one",
                                                      quote_text(stage.name)));
    if (edge.build && !consumer.fields.has_key("state")) stage.state += producer.stage.output;
    stage.from.push_back(edge);
  }
}

/// Each stage's index in topological order, by its index in the file. Unset while it is unsorted.
using StageRanks = IdVector<StageId, std::optional<StageId>>;

std::optional<StageId> find_unsorted_input(const Stage& stage, const StageRanks& ranks) {
  const auto edge = std::ranges::find_if(stage.from, [&](const Edge& input) { return !ranks[input.from]; });
  return edge == stage.from.end() ? std::nullopt : std::optional{edge->from};
}

/// Every unsorted stage has an unsorted input, so following those inputs reaches a cycle.
[[noreturn]] void reject_cycle(const IdVector<StageId, ParsedStage>& parsed_stages, const StageRanks& ranks) {
  std::vector<StageId> path;
  auto id = static_cast<StageId>(std::ranges::find(ranks, std::optional<StageId>{}) - ranks.begin());
  for (; !std::ranges::contains(path, id); id = *find_unsorted_input(parsed_stages[id].stage, ranks))
    path.push_back(id);
  std::string names;
  for (const StageId member : std::span{std::ranges::find(path, id), path.end()})
    names += parsed_stages[member].stage.name + " reads ";
  parsed_stages[id].fields.throw_at("from", "the stages form a cycle: {}{}", names,
                                    parsed_stages[id].stage.name);
}

/// Returns the first unsorted stage whose inputs are all sorted.
StageId select_next_stage(const IdVector<StageId, ParsedStage>& parsed_stages, const StageRanks& ranks) {
  for (const StageId id : parsed_stages.get_ids()) {
    if (!ranks[id] && !find_unsorted_input(parsed_stages[id].stage, ranks)) return id;
  }
  reject_cycle(parsed_stages, ranks);
}

}  // namespace

IdVector<StageId, Stage> read_stages(const Entry& list, Stream* stream) {
  const std::vector<Entry> entries = list.get_items_or_self();
  list.check_limit(entries.size(), limits::stages_per_job, "stages");
  IdVector<StageId, ParsedStage> parsed_stages;
  parsed_stages.reserve(entries.size());
  for (const Entry& entry : entries)
    parsed_stages.push_back(read_stage(entry, parsed_stages.size(), stream != nullptr));
  const std::vector<std::string_view> names = collect_unique_names(parsed_stages);
  for (ParsedStage& parsed : parsed_stages) read_input_edges(parsed, parsed_stages, names);

  IdVector<StageId, Stage> stages;

  StageRanks ranks(parsed_stages.size());
  while (stages.size() < parsed_stages.size()) {
    const StageId id = select_next_stage(parsed_stages, ranks);
    auto& [fields, keys, stage] = parsed_stages[id];
    for (Edge& edge : stage.from) edge.from = *ranks[edge.from];
    ranks[id] = stages.add(std::move(stage));
    if (stream != nullptr) compute_stream_totals(stages, fields, keys, *stream);
  }
  return stages;
}

std::vector<Section> get_stage_sections() {
  return {{"workload.stages.N", get_stage_table().parameters()},
          {"workload.stages.N.from.N", get_edge_table().parameters()}};
}

}  // namespace faultline::reading
