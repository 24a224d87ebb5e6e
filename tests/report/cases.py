"""Campaign builders for the plot and report tests."""

import numpy as np
from campaigns import load_planner, sample_sphere_runs

import bo_planner as bp

MARKUP_TEXT = "</td><script>document.title='x'</script> $\\frac{$ {{7*7}}"


def build_faulty_campaign(run_count=40, dimension=2, extreme_value=1e12, **options):
    """Build a noisy quadratic campaign: run 5 is `extreme_value`, run 9 a false optimum, run 12 NaN."""
    points, values = sample_sphere_runs(0, run_count, dimension=dimension)
    values[[5, 9, 12]] = extreme_value, 0.2, np.nan
    return load_planner(points, values, **options)


def build_mixed_campaign(
    names=("rate", "layers", "solvent"), choices=("water", "ethanol", "toluene"), goal="yield"
):
    space = dict(zip(names, (bp.Float(1e-4, 1, log=True), bp.Int(1, 8), bp.Choice(choices)), strict=True))
    planner, rng = bp.Planner(space, {goal: "maximize"}, seed=0), np.random.default_rng(1)
    for run in range(45):
        exponent, layers, choice = rng.uniform(-4, 0), int(rng.integers(1, 9)), int(rng.integers(3))
        value = (
            80 - 6 * (exponent + 2.5) ** 2 - (layers - 5) ** 2 + 8 * choice + rng.normal() - 60 * (run == 20)
        )
        params = dict(zip(names, (10**exponent, layers, choices[choice]), strict=True))
        planner.add(params, value, {"seconds": 30 + rng.normal() + 50 * (run == 30)}, f"plate {run // 15}")
    return planner


def build_two_goal_campaign(run_count=40):
    goals, limit = {"yield": "maximize", "cost": "minimize"}, bp.Limit("stress", high=0.8)
    planner = bp.Planner({"a": bp.Float(0, 1), "b": bp.Float(0, 1)}, goals, constraints=[limit], seed=0)
    for run, (a, b) in enumerate(np.random.default_rng(2).random((run_count, 2))):
        cost = 1e12 if run == 7 else 1 + a**2 + b
        planner.add({"a": a, "b": b}, {"yield": 90 * a - 20 * (b - 0.3) ** 2, "cost": cost, "stress": a * b})
    return planner


def build_failed_campaign():
    planner = bp.Planner({"x": bp.Float(0, 1), "y": bp.Float(0, 1)}, seed=0)
    for _ in range(3):
        planner.fail(planner.ask(), "mesh collapsed")
    planner.ask()
    return planner


def build_exhausted_campaign():
    planner = bp.Planner({"n": bp.Int(1, 4), "kind": bp.Choice([None, True, "c"])}, seed=0)
    planner.optimize(lambda params: params["n"] ** 2 + len(str(params["kind"])), 20, progress=False)
    return planner


def build_mixture_campaign():
    space = {name: bp.Float(0, 1) for name in "abc"}
    planner = bp.Planner(space, constraints=[bp.Linear(dict.fromkeys(space, 1), low=1, high=1)], seed=0)
    planner.optimize(lambda params: (params["a"] - 0.2) ** 2 + (params["b"] - 0.5) ** 2, 16, progress=False)
    return planner


CASES = {
    "empty": lambda: bp.Planner({"x": bp.Float(0, 1), "y": bp.Float(0, 1)}, seed=0),
    "one": lambda: load_planner([[0.5, 0.5]], [0.0]),
    "three": lambda: load_planner([[0.1, 0.2], [0.5, 0.9], [0.8, 0.4]], [1.0, 1e12, 2.0]),
    "constant": lambda: load_planner(sample_sphere_runs(0, 12)[0], [3.0] * 12),
    "only failures": build_failed_campaign,
    "one parameter": lambda: build_faulty_campaign(dimension=1, extreme_value=-1e308),
    "unscreened": lambda: build_faulty_campaign(screen=False),
    "mixed": build_mixed_campaign,
    "two goals": build_two_goal_campaign,
    "exhausted": build_exhausted_campaign,
    "mixture": build_mixture_campaign,
}
