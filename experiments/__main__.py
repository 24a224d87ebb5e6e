"""Run the benchmark: `python -m experiments [DATA_FOLDER] [--quick]`, on an idle machine.

Without DATA_FOLDER, the directory of public data sets, the replay benchmarks are skipped.
"""

import argparse
import subprocess
import sys


def list_benchmarks(directory: str | None, quick: bool) -> list[list[str]]:
    """Return the module name and arguments of each benchmark."""
    if quick:
        timing_benchmarks = [["speed", "--sizes", "50x6", "--only", "steps"]]
        return [
            ["regret", "--quick"],
            *timing_benchmarks,
            *([["tables", directory, "--seeds", "3"]] if directory else []),
        ]
    replays = (
        [["tables", directory], *(["tables", directory, mode] for mode in ("--screen", "--coverage"))]
        if directory
        else []
    )
    return [["regret"], ["sklearn_studies"], ["speed"], ["scaling"], *replays]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    parser.add_argument("directory", nargs="?", help="holds pools/ and outliers/")
    parser.add_argument("--quick", action="store_true", help="a few seeds and one size")
    arguments = parser.parse_args()
    for module, *options in list_benchmarks(arguments.directory, arguments.quick):
        print(f"## {module}\n", flush=True)
        if exit_code := subprocess.run([sys.executable, "-m", f"experiments.{module}", *options]).returncode:
            sys.exit(exit_code)


if __name__ == "__main__":
    main()
