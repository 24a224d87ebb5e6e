"""Plots of a campaign. Each takes a Planner, or a study run with PlannerSampler, and optional axes.

>>> import bo_planner as bp
>>> from matplotlib.figure import Figure
>>> planner = bp.Planner({"x": bp.Float(0, 1)}, {"cost": "minimize"})
>>> run = planner.add({"x": 0.5}, 3.0)
>>> bp.plots.progress(planner, Figure().add_subplot()).get_ylabel()
'cost'
"""

from bo_planner.report.plots.effects import importance, slices
from bo_planner.report.plots.maps import anomaly_map, contour
from bo_planner.report.plots.runs import leave_one_out, pareto, progress, scores

__all__ = ["anomaly_map", "contour", "importance", "leave_one_out", "pareto", "progress", "scores", "slices"]
