"""How much of a model's noise term is known to be noise.

That term also absorbs whatever the kernel cannot fit. Only replicates, which are runs at identical points,
or a declared standard deviation distinguish noise from misfit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtri

from bo_planner.acquisition import SearchConfig
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.models import Surrogate
from bo_planner.screen.neighbors import label_replicates

_ROUNDING_STD = 1e-12  # warped; decoding a replicate can change the last bit of a setting


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    stds: Floats  # the established noise of each run, in warped units
    noise_fractions: Floats  # of the model's noise variance, for each run; the rest is misfit
    is_resolved: bool  # further replicates would not change it


def estimate_noise(
    model: Surrogate, kept_mask: Mask, original_rows: Ints, config: SearchConfig
) -> NoiseEstimate:
    """The model's noise, capped by the spread of replicates, combined with each run's declared noise."""
    data, model_std = model.data, model.posterior.noise_variance**0.5
    rows = np.flatnonzero(kept_mask & ~np.isnan(data.y))
    warped, labels = model.warp_values(data.y[rows]), label_replicates(data.X[rows])
    stds = np.zeros(len(data.y))
    if data.known_noise is not None:
        stds[rows] = data.known_noise[rows] * model.compute_slopes(data.y[rows])
    is_resolved = bool(stds[rows].all())
    if degrees_of_freedom := len(rows) - int(labels.max(initial=-1)) - 1:
        square_sum = float(
            np.sum((warped - (np.bincount(labels, warped) / np.bincount(labels))[labels]) ** 2)
        )
        bound = (square_sum / chdtri(degrees_of_freedom, config.noise_bound_confidence)) ** 0.5
        bound *= bound > _ROUNDING_STD
        is_misfit = chdtr(degrees_of_freedom, square_sum / model_std**2) < config.misfit_p_value
        stds, is_resolved = np.hypot(stds, min(bound, model_std)), bool(is_misfit or bound >= model_std)
    # A value below the median of its repeats is uncertain by the difference, even if they were perturbed.
    advantages, groups = np.zeros(len(rows)), original_rows[rows]
    for group in np.flatnonzero(np.bincount(groups) > 1).tolist():
        advantages[groups == group] = np.median(warped[groups == group]) - warped[groups == group]
    # Beside a cliff the repeats differ too, but there the value is close to the best uncontradicted one.
    leads = warped[advantages <= 0].min(initial=np.inf) - warped
    advantages *= leads > config.contradicted_lead_fraction * advantages
    min_stds = np.minimum(advantages, model_std) * (advantages > _ROUNDING_STD)
    raised_stds = np.maximum(stds[rows], min_stds)
    stds[rows] = raised_stds
    return NoiseEstimate(stds, np.minimum(stds / model_std, 1.0) ** 2, is_resolved)
