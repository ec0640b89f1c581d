"""Measures real engines under failures and compares them with the simulator.

Exit status: 0 on success, 1 if a prediction is outside its tolerance, 2 on an error.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .driver import Case, Driver, load_drivers
from .measurement import Measurement
from .process import LabError
from .records import RecordFile
from .report import compare_driver
from .shared_runs.report import ENGINES, compare_shared_runs
from .simulator import Simulator
from .testbed import LAB_PROCESS_ID, Testbed

VALIDATION_DIRECTORY = Path(__file__).resolve().parents[1]
PROJECT_DIRECTORY = VALIDATION_DIRECTORY.parents[1]
UNSHARE = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--uts", "--ipc")


def parse_arguments(driver_names: list[str]) -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--faultline", type=Path, default=PROJECT_DIRECTORY / "build/faultline", help="the simulator")
    common.add_argument("--runs", type=int, default=100, help="simulated runs per prediction")
    common.add_argument("--results", type=Path, default=VALIDATION_DIRECTORY / "results", help="the recorded runs")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", parents=[common], help="install an engine, record the missing runs and compare")
    run.add_argument("driver", choices=driver_names)
    run.add_argument("cases", nargs="*", help="default: all")
    run.add_argument("--repeats", type=int, default=3, help="valid runs that each case must have")
    run.add_argument("--advised", action="store_true", help="run the driver's advice case with the snippet from tune")
    run.add_argument("--trial", action="store_true", help="run each case once, even on a busy machine, as a trial")
    run.add_argument("--work", type=Path, default=Path.home() / ".cache/faultline-lab", help="installations and logs")
    compare = commands.add_parser("compare", parents=[common], help="compare the recorded runs with the simulator")
    compare.add_argument("drivers", nargs="*", choices=driver_names, help="default: all")
    external = commands.add_parser("compare-external", parents=[common], help="compare runs measured outside the lab")
    external.add_argument("directory", type=Path, help="holds hadoop/ and network/")
    external.add_argument("engine", choices=ENGINES)
    external.add_argument("--tolerance", type=float, default=0.08, help="of the mean error of the runs with a failure")
    scenario = commands.add_parser("scenario", parents=[common], help="print a case's scenario")
    scenario.add_argument("driver", choices=driver_names)
    scenario.add_argument("case")
    return parser.parse_args()


def find_case(driver: Driver, name: str) -> Case:
    for case in driver.cases:
        if case.name == name:
            return case
    raise LabError(f"{driver.name} has no case {name}; its cases are {', '.join(case.name for case in driver.cases)}")


def run_driver(driver: Driver, simulator: Simulator, options: argparse.Namespace) -> int:
    """Installs the engine, and then executes the same command line in new namespaces to measure it."""
    case_names = [driver.advice.case_name] if options.advised and driver.advice else options.cases
    cases = [find_case(driver, name) for name in case_names] or driver.cases
    work_directory = options.work.resolve()
    installation = work_directory / "installations" / driver.installation_name
    record_file = RecordFile(options.results, driver)
    if os.getpid() != LAB_PROCESS_ID:
        installation.mkdir(parents=True, exist_ok=True)
        driver.install(installation)
        reaper = ("bash", "-c", '"$@"; exit', "-")
        return subprocess.run([*UNSHARE, *reaper, sys.executable, *sys.argv], check=False).returncode
    run_directory = work_directory / "runs" / driver.name
    shutil.rmtree(run_directory, ignore_errors=True)
    run_directory.mkdir(parents=True)
    rates_mbit = (driver.worker_rate_mbit, driver.master_rate_mbit)
    testbed = Testbed(run_directory, installation, driver.worker_count, rates_mbit)
    measurement = Measurement(driver, testbed, simulator, record_file, work_directory / "startup.lock")
    if options.trial:
        for case in cases:
            measurement.run_trial(case, options.advised)
        return 0
    measurement.complete_cases(cases, options.repeats, options.advised)
    return 0 if compare_driver(driver, record_file, simulator) else 1


def run_subcommand(drivers: dict[str, Driver], options: argparse.Namespace) -> int:
    simulator = Simulator(options.faultline.resolve(), options.runs)
    if options.command == "compare":
        selected = [drivers[name] for name in options.drivers or drivers]
        verdicts = [compare_driver(driver, RecordFile(options.results, driver), simulator) for driver in selected]
        return 0 if all(verdicts) else 1
    if options.command == "compare-external":
        return 0 if compare_shared_runs(options.directory, options.engine, simulator, options.tolerance) else 1
    driver = drivers[options.driver]
    if options.command == "run":
        return run_driver(driver, simulator, options)
    clean_runs = RecordFile(options.results, driver).list_clean_runs()
    print(json.dumps(driver.build_scenario(find_case(driver, options.case), clean_runs), indent=2))
    return 0


def main() -> int:
    drivers = load_drivers()
    options = parse_arguments(list(drivers))
    try:
        return run_subcommand(drivers, options)
    except (LabError, OSError) as error:
        print(f"lab: {error}", file=sys.stderr)
        return 2
