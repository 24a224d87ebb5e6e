"""Extrapolate the final values of pruned trials from the learning curves of completed trials."""

import math
from collections import defaultdict

import numpy as np
from optuna.trial import FrozenTrial

from bo_planner.screen.gross import NORMAL_MAD

_MIN_CURVE_COUNT = 3
_MAX_CURVE_COUNT = 50  # the latest, which are the most similar to the pruned trials


class LearningCurves:
    def __init__(self) -> None:
        self._remaining_changes: dict[int, dict[int, float]] = defaultdict(dict)  # by step, then by trial
        self._summaries: dict[int, tuple[float, float]] = {}

    def add_trial(self, trial: FrozenTrial) -> None:
        for step, value in trial.intermediate_values.items():
            if math.isfinite(change := trial.values[0] - value):
                self._remaining_changes[step][trial.number] = change
                self._summaries.pop(step, None)

    def predict_final_value(self, trial: FrozenTrial) -> tuple[float, float]:
        """The final value and its standard deviation, or (NaN, 0) if too few curves reach the last step."""
        step = trial.last_step
        if step is None or len(self._remaining_changes[step]) < _MIN_CURVE_COUNT:
            return math.nan, 0.0
        if step not in self._summaries:
            changes = np.array(
                [gap for _, gap in sorted(self._remaining_changes[step].items())[-_MAX_CURVE_COUNT:]]
            )
            median = float(np.median(changes))
            self._summaries[step] = median, float(np.median(np.abs(changes - median))) / NORMAL_MAD
        median, std = self._summaries[step]
        final_value = trial.intermediate_values[step] + median
        return (final_value, max(std, 1e-300)) if math.isfinite(final_value) else (math.nan, 0.0)
