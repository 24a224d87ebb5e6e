"""Adapters that drive one single-goal scenario through `Planner`, `PlannerSampler` or the commands."""

import contextlib
import json
import tempfile
from pathlib import Path

import optuna
import pytest
from lab import Lab, write_csv_rows

import bo_planner as bp


class PlannerDriver:
    def __init__(self, scenario):
        self.scenario, self.planner = scenario, scenario.create_planner()

    def add_history(self, history):
        for params, outcomes in history:
            self.planner.add(params, outcomes, noise=self.scenario.get_noise(outcomes))

    def run_next(self, objective):
        """Evaluate one suggestion with `objective(params, run_id)`, and return its parameters."""
        run = self.planner.ask()
        outcomes = objective(run.params, run.id)
        self.planner.tell(run, outcomes, noise=self.scenario.get_noise(outcomes))
        return run.params

    def get_snapshot(self):
        return self.planner.review()

    def get_statuses(self):
        return [run.status for run in self.get_snapshot().runs]

    def get_best_id(self):
        return self.planner.best().id


class SamplerDriver(PlannerDriver):
    def __init__(self, scenario):
        self.scenario, self.sampler = scenario, bp.PlannerSampler(seed=scenario.seed, screen=scenario.screen)
        self.study = optuna.create_study(sampler=self.sampler, direction=scenario.direction)

    def add_history(self, history):
        for params, outcomes in history:
            self.study.enqueue_trial(params)
            self.run_next(lambda params, run_id, outcomes=outcomes: outcomes)

    def run_next(self, objective):
        trial = self.study.ask()
        params = {name: trial.suggest_float(name, 0, 1) for name in "xy"}
        self.study.tell(trial, objective(params, trial.number)["first"])
        return params

    def get_snapshot(self):
        return self.sampler.review(self.study)

    def get_best_id(self):
        return self.sampler.best_trial(self.study).number


class CommandDriver(PlannerDriver):
    def __init__(self, scenario, capsys):
        self.lab = Lab(
            capsys,
            f"seed = {scenario.seed}\nscreen = {json.dumps(scenario.screen)}\n"
            f'[goal]\nfirst = "{scenario.direction}"\n'
            "[parameters]\nx = { low = 0.0, high = 1.0 }\ny = { low = 0.0, high = 1.0 }\n",
        )

    def add_history(self, history):
        write_csv_rows("history.csv", [params | outcomes for params, outcomes in history])
        self.lab.import_sheet("history.csv")

    def run_next(self, objective):
        (run,) = self.lab.json("ask")
        self.lab.run_command("tell", run["id"], f"first={objective(run['params'], run['id'])['first']!r}")
        return run["params"]

    def get_snapshot(self):
        return self.lab.planner.review()

    def get_statuses(self):
        return [run["status"] for run in self.lab.json("export")]

    def get_best_id(self):
        (best_id,) = [run["id"] for run in self.lab.json("status") if run["best"]]
        return best_id


@contextlib.contextmanager
def open_driver(interface, scenario, capsys):
    if interface != "commands":
        yield {"planner": PlannerDriver, "sampler": SamplerDriver}[interface](scenario)
        return
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        patch.chdir(Path(directory))
        yield CommandDriver(scenario, capsys)
