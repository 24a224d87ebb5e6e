"""Screen a sheet and suggest runs from it without a campaign file, with an in-memory `Planner`."""
