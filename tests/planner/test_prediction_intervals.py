"""`predict` with `low`, `high` and `include_noise`."""

import pickle

import numpy as np
import pytest

import bo_planner as bp

SPACE = {"x": bp.Float(0, 1), "y": bp.Float(0, 1), "solvent": bp.Choice(["a", "b", "c"])}


def sample_runs(rng, count):
    """A skewed response with an interaction and a noise std of 0.3."""
    x, y, level = rng.random(count), rng.random(count), rng.integers(3, size=count)
    values = np.exp(1.5 * np.sin(4 * x) * y + 0.4 * level) + 0.3 * rng.normal(size=count)
    return [{"x": a, "y": b, "solvent": "abc"[c]} for a, b, c in zip(x, y, level, strict=True)], values


def load_planner(rng, count, goal="maximize", noise=None):
    planner = bp.Planner(SPACE, goal, seed=0)
    for params, value in zip(*sample_runs(rng, count), strict=True):
        planner.add(params, value, noise=noise)
    return planner


@pytest.mark.parametrize(("run_count", "noise"), [(10, None), (30, None), (30, 0.3)])
def test_intervals_cover_90_to_98_percent_of_new_measurements(run_count, noise):
    coverages = []
    for rng in map(np.random.default_rng, range(20)):
        planner, (settings, values) = load_planner(rng, run_count, noise=noise), sample_runs(rng, 100)
        prediction = planner.predict(settings, include_noise=True)
        coverages.append(np.mean((prediction.low <= values) & (values <= prediction.high)))
    assert 0.9 <= np.mean(coverages) <= 0.98


@pytest.mark.parametrize("goal", ["minimize", "maximize"])
def test_noise_widens_the_interval_around_the_same_mean(goal):
    rng = np.random.default_rng(0)
    planner, (settings, _) = load_planner(rng, 25, goal), sample_runs(rng, 5)
    latent, noisy = planner.predict(settings), planner.predict(settings, include_noise=True)
    assert (np.diff([noisy.low, latent.low, latent.mean, latent.high, noisy.high], axis=0) > 0).all()
    assert (noisy.mean == latent.mean).all() and (noisy.std > latent.std).all()


def test_prediction_unpacks_as_mean_and_std_and_survives_pickling():
    rng = np.random.default_rng(0)
    prediction = load_planner(rng, 8).predict(sample_runs(rng, 2)[0])
    mean, std = restored = pickle.loads(pickle.dumps(prediction))
    assert np.array_equal([mean, std, restored.low], [prediction.mean, prediction.std, prediction.low])
    assert "high=" in repr(prediction)


@pytest.mark.parametrize("values", [[50.0], [50.0, 50.1]])
def test_interval_is_no_narrower_than_declared_noise_allows(values):
    planner = bp.Planner({"x": bp.Float(0, 10)}, seed=0)
    for x, value in enumerate(values):
        planner.add({"x": x}, value, noise=5)
    assert planner.predict([{"x": 9}]).std[0] > 5 / len(values) ** 0.5


def test_unmeasured_outcome_is_not_predicted():
    planner = bp.Planner({"x": bp.Float(0, 10)}, constraints=[bp.Limit("cost", high=500)], seed=0)
    for x in range(4):
        planner.add({"x": x}, {"value": x})
    with pytest.raises(bp.NoUsableRun, match="'cost'"):
        planner.predict([{"x": 1}], "cost")
