"""Run ngspice on the amplifier in a run directory, and print its measurements."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

NETLIST = Path(__file__).absolute().with_name("amplifier.cir")
OUTCOME_PATTERNS = {
    "gain_db": r"gain_db\s*=\s*(\S+)",
    "power_mw": r"power_mw\s*=\s*(\S+)",
    "distortion_db": r"THD:\s*(\S+)",
}
EXIT_COMMAND_NOT_FOUND = 127  # this exit code stops the campaign; any other fails one run


def simulate(directory: Path) -> dict[str, float]:
    resistances = json.loads((directory / "params.json").read_text())
    (directory / "sizes.inc").write_text(
        "".join(f".param {name}={ohms}\n" for name, ohms in resistances.items())
    )
    (directory / NETLIST.name).write_text(NETLIST.read_text())
    process = subprocess.run(
        ["ngspice", "-b", NETLIST.name], cwd=directory, stdout=subprocess.PIPE, text=True
    )
    print(process.stdout)
    results = {}
    for name, pattern in OUTCOME_PATTERNS.items():
        match = re.search(pattern, process.stdout)
        if match is None:
            sys.exit(f"The ngspice output has no value for {name}")
        results[name] = float(match[1])
    # ngspice prints a percentage, which spans several decades.
    results["distortion_db"] = 20 * math.log10(results["distortion_db"] / 100)
    return results


if __name__ == "__main__":
    try:
        print(json.dumps(simulate(Path(sys.argv[1]))))
    except FileNotFoundError as error:
        print(f"{error}. On Debian, apt-get install ngspice", file=sys.stderr)
        sys.exit(EXIT_COMMAND_NOT_FOUND)
