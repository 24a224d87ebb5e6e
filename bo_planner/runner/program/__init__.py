"""Evaluate a run with an external program. A supervisor starts for each run, so it must not import numpy."""
