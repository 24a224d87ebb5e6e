"""Noisy campaigns on the sphere function, with diagnostics and batches, for the filter tests."""

import numpy as np
from campaigns import compute_sphere, convert_to_params, create_unit_cube

import bo_planner as bp

NOISE_STD = 0.02


def sample_diagnostics(coordinates, rng, **z_shifts):
    """Sample diagnostics at `coordinates`. `z_shifts` maps a name to its shift in standard deviations."""
    z_scores = {
        name: rng.normal() + z_shifts.get(name, 0) for name in ("residual", "seconds", "kelvin", "inflow")
    }
    outflow = 0.95 * z_scores["inflow"] + 0.3 * rng.normal() + z_shifts.get("outflow", 0)
    return {
        "residual": 10 ** (-10 + 5 * coordinates[0] + 0.2 * z_scores["residual"]),
        "seconds": 1e4 * (1 + 2 * coordinates[1] + 0.03 * z_scores["seconds"]),
        "kelvin": 293 + 0.01 * z_scores["kelvin"] if "kelvin" in z_shifts or rng.random() < 0.7 else None,
        "inflow": 5 + 0.1 * z_scores["inflow"],
        "outflow": 5 + 0.1 * outflow,
        "threads": 8 + z_shifts.get("threads", 0),
    }


def load_with_diagnostics(seed, count, faults, **options):
    """Create a planner with `count` runs. `faults` maps a row to the `z_shifts` of its diagnostics."""
    rng, planner = np.random.default_rng(seed), bp.Planner(create_unit_cube(), seed=seed, **options)
    for row, coordinates in enumerate(rng.random((count, 2))):
        value = compute_sphere(convert_to_params(coordinates)) + NOISE_STD * rng.normal()
        planner.add(
            convert_to_params(coordinates), value, sample_diagnostics(coordinates, rng, **faults.get(row, {}))
        )
    return planner


def load_batches(seed, shifts, batch_size=12, is_labeled=True, sign=1, **options):
    """Create a planner with one batch for each of `shifts`, which are in units of `NOISE_STD`."""
    rng, planner = np.random.default_rng(seed), bp.Planner(create_unit_cube(), seed=seed, **options)
    for batch_index, shift in enumerate(shifts):
        for coordinates in rng.random((batch_size, 2)):
            value = compute_sphere(convert_to_params(coordinates)) + NOISE_STD * (rng.normal() + shift)
            planner.add(
                convert_to_params(coordinates),
                sign * value,
                batch=f"plate {batch_index}" if is_labeled else None,
            )
    return planner


def tell_noisy_values(planner, runs, rng, shift=0.0):
    for run in runs:
        planner.tell(run, compute_sphere(run.params) + NOISE_STD * (rng.normal() + shift))
    return runs


def compute_prediction_rmse(planner):
    """Compute the root mean square error over the unit square, in units of `NOISE_STD`."""
    all_params = [convert_to_params(coordinates) for coordinates in np.random.default_rng(0).random((100, 2))]
    expected = [compute_sphere(params) for params in all_params]
    return np.sqrt(np.mean((planner.predict(all_params).mean - expected) ** 2)) / NOISE_STD
