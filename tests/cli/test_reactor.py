"""The reactor simulation: the accurate solver is correct, and the fast one errs by skipping the dose."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from bo_planner.cli.demo import reactor
from bo_planner.cli.demo.campaign import is_solver_fault

DESIGNS = st.fixed_dictionaries(
    {name: st.floats(parameter.low, parameter.high) for name, parameter in reactor.SPACE.items()}
)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(DESIGNS)
def test_step_size_below_dose_duration_gives_true_profit(design):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reactor, "solve_ivp", partial(solve_ivp, max_step=0.1, atol=1e-9))
        small_step_profit = reactor.simulate_profit(design)
    assert small_step_profit == pytest.approx(reactor.compute_true_profit(design), abs=5)


def test_run_is_faulty_iff_catalyst_remains_active_after_dose(monkeypatch):
    catalyst_traces, fault_flags = [], []

    def solve_and_record(*arguments, **options):
        solution = solve_ivp(*arguments, **options)
        catalyst_traces.append(solution.y[2])
        return solution

    monkeypatch.setattr(reactor, "solve_ivp", solve_and_record)
    rng = np.random.default_rng(0)
    for _ in range(100):
        design = {
            name: rng.uniform(parameter.low, parameter.high) for name, parameter in reactor.SPACE.items()
        }
        simulated_profit, true_profit = reactor.simulate_profit(design), reactor.compute_true_profit(design)
        # One fast integration, then the three stages of the accurate one.
        fast_trace, reaction_trace, _, _ = catalyst_traces[-4:]
        assert is_solver_fault(simulated_profit, true_profit) == (fast_trace[-1] > 0.1 * reaction_trace[-1])
        assert reactor.simulate_profit(design) == simulated_profit
        fault_flags.append(is_solver_fault(simulated_profit, true_profit))
    assert 3 <= sum(fault_flags) <= 25
