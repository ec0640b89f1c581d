#include "tools/cli/commands.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <format>
#include <functional>

#include "analysis/report/shell.hpp"
#include "sim/core/suggest.hpp"
#include "sim/parser/logs/failure_log.hpp"
#include "tools/cli/completion.hpp"
#include "tools/cli/console.hpp"

namespace faultline {
namespace {

constexpr std::string_view max_jobs = "1000";  // each uses one of the default 1,024 file descriptors

/// Adds an option that takes one value each time it is given.
template <class Target>
CLI::Option* add_option(CLI::App& command, const std::string& name, const std::string& type_name,
                        Target& target, const std::string& help) {
  CLI::Option* option = command.add_option(name, target, help)->type_name(type_name);
  return option->nonpositional() ? option->allow_extra_args(false) : option;
}

/// Parses a flag's value like a scenario value, with the same error messages.
CLI::Option* add_value_option(CLI::App& command, const std::string& flag, const Parameter& parameter,
                              const std::function<void(Value)>& store) {
  const auto parse_flag = [=](const std::string& text) {
    try {
      store(parse_value(parameter, text));
    } catch (const InputError& error) {
      throw CLI::ValidationError{flag, error.what()};
    }
  };
  return command.add_option_function<std::string>(flag, parse_flag, std::string{parameter.help});
}

template <class Count>
void add_count_option(CLI::App& command, const std::string& flag, Count& count, std::string_view min,
                      std::string_view max, std::string_view help) {
  add_value_option(command, flag, {.key = {}, .help = help, .min = min, .max = max, .type = ValueType::count},
                   [&count](const Value& value) { count = std::get<int>(value); })
      ->type_name("N");
}

CLI::Option* add_format_flag(CLI::App& command, const std::string& flag, Arguments& args, ReportFormat format,
                             const std::string& help) {
  return command.add_flag_callback(flag, [&args, format] { args.format = format; }, help);
}

void add_scenario_options(CLI::App& command, Arguments& args) {
  add_option(command, "scenario", "FILE", args.path, "The scenario file")->required();
  add_option(command, "--set", "KEY=VALUE", args.assignments,
             "Change a path (cluster.racks), an engine key, or STRATEGY:KEY");
}

void add_valuation_options(CLI::App& command, Arguments& args) {
  add_option(command, "--deadline", "TIME", args.deadline,
             "Report the probability that a job ends within this time");
  add_option(command, "--price", "X", args.price, "Price of a node-hour, to report the cost of a run");
}

void add_goal_options(CLI::App& command, Arguments& args) {
  CLI::Option* minimize = add_option(command, "--minimize", "FIELD", args.minimize,
                                     "Rank by the minimum of a result, such as completion_s.p95 or cost");
  add_option(command, "--maximize", "FIELD", args.maximize, "Rank by the maximum of a result")
      ->excludes(minimize);
  add_option(command, "--require", "BOUND", args.require,
             "A constraint, such as 'success_share>=99.9%'; may be repeated");
}

void add_format_options(CLI::App& command, Arguments& args) {
  CLI::Option* json = add_format_flag(command, "--json", args, ReportFormat::json,
                                      "Print every metric as JSON instead of the table");
  add_format_flag(command, "--markdown", args, ReportFormat::markdown, "Print the whole report as Markdown")
      ->excludes(json);
}

void add_sampling_options(CLI::App& command, Arguments& args) {
  add_option(command, "--seed", "N", args.seed, "Seed of all random draws (default: the scenario's)");
  add_option(command, "--sampling", "HOW", args.sampling,
             "rare (default) forces and weights rare faults; plain does not");
}

void add_strategy_option(CLI::App& command, Arguments& args) {
  add_option(command, "--strategy", "NAME", args.strategies, "Use only this strategy; may be repeated");
}

/// The flags of every command that executes runs.
void add_study_options(CLI::App& command, Arguments& args) {
  add_scenario_options(command, args);
  add_count_option(command, "--runs", args.runs, "1", {}, "Runs of each strategy (default: the scenario's)");
  add_option(command, "--precision", "SHARE", args.precision,
             "Add runs until the intervals are this narrow, such as 1%");
  add_sampling_options(command, args);
  add_valuation_options(command, args);
  add_count_option(command, "--jobs", args.jobs, "1", max_jobs,
                   "Concurrent runs (default: one per core); no effect on results");
  add_format_options(command, args);
  add_option(command, "--out", "DIR", args.study.output_directory,
             "Store the results here; the same command resumes them");
}

/// The flags of the commands whose runs are all known in advance.
void add_plan_options(CLI::App& command, Arguments& args) {
  add_count_option(command, "--first-run", args.study.first_run, "0", "1000000000",
                   "Number of the first run (default: 0)");
  add_option(command, "--shard", "K/N", args.shard, "Run only part K of N (default: from a Slurm job array)")
      ->needs("--out");
}

void add_vary_options(CLI::App& command, Arguments& args) {
  add_option(command, "--vary", "KEY=VALUES", args.vary,
             "A key and its values: a,b,c or A..B[:N|:log[:N]|:+STEP|:xFACTOR]; may be repeated");
  add_goal_options(command, args);
}

void add_explain_options(CLI::App& command, Arguments& args) {
  add_scenario_options(command, args);
  add_count_option(command, "--run", args.explain.run, "0", "2000000000", "Number of the run (default: 0)");
  add_strategy_option(command, args);
  add_sampling_options(command, args);
  command.add_flag("--all", args.explain.all_incidents, "List every incident, not only the ten costliest");
  add_option(command, "--trace", "FILE", args.explain.trace_path,
             "Also write a timeline that Perfetto opens");
}

void add_report_options(CLI::App& command, Arguments& args) {
  add_option(command, "directory", "DIR", args.directories,
             "The directory of --out; several if each shard has its own")
      ->required();
}

void add_params_options(CLI::App& command, Arguments& args) {
  add_option(command, "topic", "WORD", args.topic, "An engine, a section, or a word to search for");
  add_format_flag(command, "--markdown", args, ReportFormat::markdown, "Print Markdown tables");
}

void add_log_options(CLI::App& command, Arguments& args) {
  import::FailureLogOptions& log = args.import_options.log;
  add_count_option(command, "--fleet", log.fleet, "1", "1000000",
                   "Monitored nodes of a log, including those that never failed");
  for (const Parameter& parameter : logs::get_options_table().parameters()) {
    std::string flag = "--" + std::string{parameter.key};
    std::ranges::replace(flag, '_', '-');
    const auto store = [&log, &parameter](Value value) {
      log.settings.user_values[std::string{parameter.key}] = std::move(value);
    };
    const bool is_text = parameter.choices.empty() && parameter.type != ValueType::flag;
    add_value_option(command, flag, parameter, store)
        ->type_name(is_text ? "TEXT" : describe_values(parameter));
  }
}

void add_import_options(CLI::App& command, Arguments& args) {
  import::ImportOptions& options = args.import_options;
  add_option(command, "files", "FILE", options.paths,
             "Files, or directories of settings or of a rolling event log")
      ->required();
  add_option(command, "-o,--out", "FILE", options.output_path,
             "Write the scenario to this new file instead of printing it");
  add_option(command, "--job", "N,...", options.jobs, "Import only these jobs of a Spark log or Rumen trace")
      ->delimiter(',');
  add_option(command, "--compare", "ENGINE,...", options.compare, "Also run the workload under these engines")
      ->delimiter(',');
  add_count_option(command, "--nodes", options.nodes, "1", "1000000",
                   "Nodes in the cluster (default: from the files)");
  add_count_option(command, "--cores", options.cores, "1", "1000000",
                   "Cores of each node (default: from the files)");
  command.add_flag("--all-tasks", options.all_tasks, "List every task's time, even in large stages");
  add_option(command, "--preset", "NAME", options.preset,
             "Add preset faults; faultline fit --presets lists them");
  command.add_flag("--replay", options.replay, "Replay a failure log instead of fitting distributions to it");
}

void add_fit_options(CLI::App& command, Arguments& args) {
  CLI::Option* log = add_option(command, "log", "FILE", args.path, "A table of outages, or a JSON log");
  add_log_options(command, args);
  CLI::Option* json =
      add_format_flag(command, "--json", args, ReportFormat::json, "Print every value as JSON");
  command.add_flag("--presets", args.list_presets, "List the preset faults, which need no log")
      ->excludes(log, json);
}

void add_init_options(CLI::App& command, Arguments& args) {
  add_option(command, "file,-o,--out", "FILE", args.import_options.output_path,
             "A new file (default: print it)");
}

void add_complete_options(CLI::App& command, Arguments& args) {
  command.add_option("line", args.partial_line, "The command line up to the cursor")->required();
}

struct Command {
  std::string name;
  std::string summary;
  std::function<ExitStatus(const Session&, const Arguments&)> handler;
  std::vector<void (*)(CLI::App&, Arguments&)> option_groups;
};

std::vector<Command> make_commands(const CLI::App& app) {
  const auto handle_complete = [&app](const Session& session, const Arguments& args) {
    for (const std::string& candidate : find_completions(app, session.get_catalog(), args.partial_line))
      print_result(candidate + '\n');
    return ExitStatus::success;
  };
  return {{"run",
           "Compare the scenario's strategies under the same faults",
           handle_run,
           {add_study_options, add_plan_options}},
          {"sweep",
           "Run a grid of settings, and report the best",
           handle_sweep,
           {add_study_options, add_vary_options, add_plan_options}},
          {"tune",
           "Search for the best settings, and confirm them on independent runs",
           handle_tune,
           {add_study_options, add_vary_options, add_strategy_option}},
          {"break-even",
           "Find the value at which one strategy overtakes another",
           handle_break_even,
           {add_study_options, add_vary_options, add_strategy_option}},
          {"explain", "Describe the incidents of one run", handle_explain, {add_explain_options}},
          {"report",
           "Merge and print stored results, and write report.html beside them",
           handle_report,
           {add_report_options, add_valuation_options, add_goal_options, add_format_options}},
          {"check", "Validate a scenario without running it", handle_check, {add_scenario_options}},
          {"params", "List the keys of scenarios and engines", handle_params, {add_params_options}},
          {"import",
           "Create a scenario from event logs, traces, settings and failure logs",
           handle_import,
           {add_import_options, add_log_options}},
          {"fit", "Fit failure and repair distributions to a failure log", handle_fit, {add_fit_options}},
          {"init", "Write a commented scenario to start from", handle_init, {add_init_options}},
          {"schema", "Print the JSON Schema of scenarios, for editors", handle_schema, {}},
          {"complete",
           "List the completions of a command line, for shells",
           handle_complete,
           {add_complete_options}}};
}

/// The error message for a missing or unknown command.
std::string describe_unknown_command(CLI::App& app) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  const std::vector<std::string> tokens = app.remaining();
  if (tokens.empty()) return "no command given" + format_suggestion("", names);
  if (tokens.front().starts_with('-')) return "unknown flag " + tokens.front();
  return "unknown command \"" + tokens.front() + '"' + format_suggestion(tokens.front(), names);
}

}  // namespace

ExitStatus dispatch_command(int argc, char** argv, SessionOptions options) {
  CLI::App app{"Faultline simulates the cost of each failure recovery strategy for a job on a cluster.",
               "faultline"};
  app.set_version_flag("--version", "faultline " FAULTLINE_VERSION);
  app.require_subcommand(1);
  Arguments args;
  args.study.command = format_shell_command({argv + 1, argv + argc});
  const std::vector<Command> commands = make_commands(app);
  for (const Command& command : commands) {
    CLI::App& subcommand = *app.add_subcommand(command.name, command.summary);
    for (const auto add_options : command.option_groups) add_options(subcommand, args);
  }
  app.footer("Exit status: 0 success, 1 an \"expect\" was missed, 2 invalid input, 3 internal or I/O error.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::success;
  } catch (const CLI::ParseError& error) {
    const auto selected = app.get_subcommands();
    if (selected.empty()) throw InputError{describe_unknown_command(app) + "\nSee faultline --help."};
    throw InputError{std::format("{}\nSee faultline {} --help.", error.what(), selected.front()->get_name())};
  }
  options.jobs = args.jobs;
  const auto selected =
      std::ranges::find(commands, app.get_subcommands().front()->get_name(), &Command::name);
  return selected->handler(Session{options}, args);
}

}  // namespace faultline
