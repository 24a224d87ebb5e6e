"""Search spaces, objectives and ask-tell loops that many tests share."""

import numpy as np

import bo_planner as bp

UNIT_SQUARE = {"x": bp.Float(0, 1), "y": bp.Float(0, 1)}


def create_unit_cube(dimension=2):
    """Return the unit hypercube, with parameters named `x0`, `x1` and so on."""
    return {f"x{axis}": bp.Float(0, 1) for axis in range(dimension)}


def convert_to_params(coordinates):
    """Convert `coordinates` to parameters of the unit hypercube."""
    return {f"x{axis}": float(coordinate) for axis, coordinate in enumerate(coordinates)}


def convert_to_point(params):
    """Convert `params` of the unit hypercube to coordinates."""
    return np.array([params[f"x{axis}"] for axis in range(len(params))])


def compute_sphere(params, center=0.3):
    """Compute the sphere function, whose minimum is 1 where every parameter equals `center`."""
    coordinates = np.array([params[name] for name in sorted(params)])
    return 1 + float(np.sum((coordinates - center) ** 2))


def load_planner(points, values, seed=0, **options):
    """Create a planner on the unit hypercube with one completed run for each row of `points`."""
    planner = bp.Planner(create_unit_cube(len(points[0])), seed=seed, **options)
    for coordinates, value in zip(points, values, strict=True):
        planner.add(convert_to_params(coordinates), float(value))
    return planner


def sample_sphere_runs(seed, count=25, noise=0.01, dimension=2):
    """Sample `count` uniform points and their sphere values, with Gaussian noise of std `noise`."""
    rng = np.random.default_rng(seed)
    points = rng.random((count, dimension))
    return points, np.array([compute_sphere(convert_to_params(row)) for row in points]) + noise * rng.normal(
        size=count
    )


def list_excluded_ids(planner):
    """List the ids of the suspect, rejected and failed runs."""
    return [run.id for run in planner.runs if run.status in ("suspect", "rejected", "failed")]


def evaluate_suggestions(planner, objective, count=1, batch_size=1, **ask_options):
    """Evaluate `count` suggestions, and return the runs as they were asked. A NaN result fails its run."""
    asked_runs = []
    for _ in range(count // batch_size):
        runs = (
            planner.ask_batch(batch_size, **ask_options) if batch_size > 1 else [planner.ask(**ask_options)]
        )
        for run in runs:
            planner.tell(run, objective(run.params))
        asked_runs += runs
    return asked_runs


def run_campaign(planner, objective, run_count, batch_size=1, **ask_options):
    """Evaluate `run_count` suggestions, and return `planner`."""
    evaluate_suggestions(planner, objective, run_count, batch_size, **ask_options)
    return planner
