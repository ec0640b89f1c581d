"""The lab's records and verdicts, with a job whose simulated time is known. Usage: records_test.py FAULTLINE"""

import contextlib
import io
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "tools/validation"))
from faultline_lab.driver import Case, Driver, Fault, Observation, Outcome
from faultline_lab.process import LabError
from faultline_lab.records import Record, RecordFile
from faultline_lab.report import compare_driver
from faultline_lab.simulator import Prediction, Simulator

SIMULATOR = Simulator(Path(sys.argv.pop()), run_count=1)


class PausedTaskDriver(Driver):
    """One task of 90 s, which a pause of 10 s extends to 100 s."""

    name = "paused"
    release = "1"
    cases = (Case("clean", "no fault"), Case("pause", "a pause", (Fault("hang", "r0n0", 20, 10),)))
    install = prepare_run = measure_run = None

    def build_scenario(self, case, clean_runs):
        return {
            "cluster": {"nodes_per_rack": 1},
            "workload": {"stages": [{"tasks": 1, "task_time": "90s"}]},
            "faults": [fault.to_scenario() for fault in case.faults],
            "strategies": {"spark": {"engine": "spark", "overheads": "none"}},
        }


class RecordsTest(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.records = RecordFile(self.directory, PausedTaskDriver())

    def append_run(self, case_name, value_s, cpu_use=0.3, is_trial=False, predicted_s=100, outcome=Outcome.SUCCEEDED):
        prediction = Prediction(Outcome.SUCCEEDED, 1, predicted_s, predicted_s, predicted_s)
        observation = Observation(outcome, value_s, {})
        self.records.append_record(Record(case_name, "1", "", "", prediction, observation, cpu_use, is_trial))

    def compare_runs(self):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            return compare_driver(PausedTaskDriver(), self.records, SIMULATOR), output.getvalue()

    def test_trials_and_busy_runs_count_only_for_the_earliest_prediction(self):
        self.append_run("pause", 500, is_trial=True, predicted_s=52)
        self.append_run("pause", 500, cpu_use=0.71)
        self.append_run("pause", 102)
        self.append_run("pause", 106, cpu_use=0.7)
        is_within_tolerance, table = self.compare_runs()
        self.assertTrue(is_within_tolerance)
        self.assertIn("| 102.0, 106.0 | 70% | -50.0% | -3.8% | 100.0 (100.0 to 100.0) | -3.8% |", table)

    def test_a_mean_error_above_5_percent_is_a_miss(self):
        self.append_run("pause", 106)
        self.assertFalse(self.compare_runs()[0])

    def test_a_clean_case_that_is_off_by_over_15_percent_is_a_miss(self):
        self.append_run("pause", 100)
        self.append_run("clean", 78)
        self.assertFalse(self.compare_runs()[0])

    def test_another_outcome_is_a_miss(self):
        self.append_run("pause", 100, outcome=Outcome.FAILED)
        self.assertFalse(self.compare_runs()[0])

    def test_only_clean_runs_calibrate(self):
        self.append_run("pause", 100)
        self.append_run("clean", 95, is_trial=True)
        self.append_run("clean", 91)
        self.assertEqual([run.value_s for run in self.records.list_clean_runs()], [91])

    def test_an_invalid_record_is_reported_with_its_line(self):
        self.append_run("clean", 90)
        with (self.directory / "paused.jsonl").open("a") as file:
            file.write('{"case_name": "cle')
        with self.assertRaisesRegex(LabError, r"paused\.jsonl:2: invalid record"):
            self.records.read_records()


unittest.main()
