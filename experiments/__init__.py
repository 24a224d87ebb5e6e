"""Examples and benchmarks. Run each from the project's root as `python -m experiments.NAME`."""
