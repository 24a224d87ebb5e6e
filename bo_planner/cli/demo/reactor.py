"""A jacketed batch reactor whose fast solver sometimes returns a wrong result without an error.

A catalyst converts feed to product, and heat degrades both product and catalyst. After the reaction time, a
12-second acid dose deactivates the catalyst and degrades some product. The batch is then held and drained.

`simulate_profit` integrates the whole batch in one `solve_ivp` call, whose adaptive step sometimes skips the
dose and yields an unquenched batch. `compute_true_profit` restarts the solver at both ends of the dose. Both
are deterministic.
"""

import math
from collections.abc import Mapping
from itertools import pairwise

from scipy.integrate import solve_ivp

from bo_planner.arrays import Floats
from bo_planner.space import Float

# The jacket's temperature in °C, the time until the quench, and the catalyst's loading in mol%.
SPACE = {"temperature": Float(50, 110), "minutes": Float(10, 60), "catalyst": Float(0.5, 5)}

_DOSE_MINUTES = 0.2
_HOLD_MINUTES = 10.0
_TURNAROUND_MINUTES = 45.0
_COOLING_MINUTES = 0.1  # the jacket's time constant
_ADIABATIC_RISE = 120.0  # K
_INITIAL_STATE = (1.0, 0.0, 1.0, 20.0)  # feed, product and live catalyst as fractions, and °C
_PRODUCT_PRICE, _FEED_COST, _CATALYST_COST = 2000.0, 300.0, 90.0  # $ a batch; the catalyst by mol%


def _compute_arrhenius_rate(rate_at_80: float, activation_kelvin: float, celsius: float) -> float:
    return rate_at_80 * math.exp(activation_kelvin * (1 / 353.15 - 1 / (celsius + 273.15)))


def _compute_derivatives(
    minute: float, state: Floats, design: Mapping[str, float], is_dosing: bool | None = None
) -> list[float]:
    feed, product, active_catalyst, celsius = state.tolist()
    if is_dosing is None:
        is_dosing = 0 <= minute - design["minutes"] < _DOSE_MINUTES
    acid = is_dosing / _DOSE_MINUTES
    clipped_celsius = min(max(celsius, 0.0), 300.0)  # a trial step may overshoot
    formation_rate = (
        _compute_arrhenius_rate(0.03, 6000, clipped_celsius) * design["catalyst"] * active_catalyst * feed
    )
    degradation_rate = (_compute_arrhenius_rate(0.004, 10000, clipped_celsius) + 0.25 * acid) * product
    deactivation_rate = (_compute_arrhenius_rate(0.01, 8000, clipped_celsius) + 5 * acid) * active_catalyst
    cooling_rate = (celsius - design["temperature"]) / _COOLING_MINUTES
    return [
        -formation_rate,
        formation_rate - degradation_rate,
        -deactivation_rate,
        _ADIABATIC_RISE * formation_rate - cooling_rate,
    ]


def _compute_stage_times(design: Mapping[str, float]) -> list[float]:
    """Return the times of the batch start, dose start, dose end and draining, in minutes."""
    quench = design["minutes"]
    return [0.0, quench, quench + _DOSE_MINUTES, quench + _HOLD_MINUTES]


def _compute_profit(design: Mapping[str, float], product: float) -> float:
    margin = _PRODUCT_PRICE * product - _FEED_COST - _CATALYST_COST * design["catalyst"]
    return float(60 * margin / (design["minutes"] + _TURNAROUND_MINUTES))


def simulate_profit(design: Mapping[str, float]) -> float:
    """Return the profit in $ per hour, from a single adaptive integration."""
    solution = solve_ivp(
        _compute_derivatives,
        (0.0, _compute_stage_times(design)[-1]),
        _INITIAL_STATE,
        args=(design,),
        rtol=1e-5,
    )
    return _compute_profit(design, solution.y[1, -1])


def compute_true_profit(design: Mapping[str, float]) -> float:
    """Return the profit in $ per hour, integrating each stage separately with tight tolerances."""
    state = _INITIAL_STATE
    for span, is_dosing in zip(pairwise(_compute_stage_times(design)), (False, True, False), strict=True):
        state = solve_ivp(
            _compute_derivatives, span, state, "LSODA", args=(design, is_dosing), rtol=1e-9, atol=1e-11
        ).y[:, -1]
    return _compute_profit(design, state[1])
