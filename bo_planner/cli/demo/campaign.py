"""One campaign on the reactor, with each run re-evaluated by the accurate solver."""

from dataclasses import dataclass

lazy import pandas as pd

from bo_planner.cli.demo import reactor
from bo_planner.history import Run
from bo_planner.planner import Planner

BUDGET = 56
# $ per hour. The fast solver's error is about 2 if it resolves the dose, and tens or hundreds if not.
_FAULT_THRESHOLD = 10.0


def is_solver_fault(simulated_profit: float | None, true_profit: float) -> bool:
    return simulated_profit is None or abs(simulated_profit - true_profit) > _FAULT_THRESHOLD


@dataclass(frozen=True)
class ReactorCampaign:
    planner: Planner
    true_profits: list[float]  # by run id; not passed to the planner

    @classmethod
    def run(cls, seed: int, screen: bool, progress: bool = False) -> ReactorCampaign:
        planner = Planner(reactor.SPACE, {"profit": "maximize"}, seed=seed, screen=screen)
        planner.optimize(reactor.simulate_profit, BUDGET, progress=progress)
        return cls(planner, [reactor.compute_true_profit(run.params) for run in planner.runs])

    def is_solver_fault(self, run: Run) -> bool:
        return is_solver_fault(run.value, self.true_profits[run.id])

    def to_dataframe(self) -> pd.DataFrame:
        return self.planner.to_dataframe().assign(true_profit=self.true_profits)
