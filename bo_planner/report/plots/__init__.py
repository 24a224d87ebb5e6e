"""The implementation of `bo_planner.plots`."""
