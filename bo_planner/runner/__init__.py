"""Evaluate runs until the campaign should stop. Exports nothing, so that supervisors start quickly."""
