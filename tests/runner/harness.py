"""Campaigns whose programs block until a marker file exists, so that tests order events without sleeping."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from bo_planner.cli import main
from bo_planner.config.campaign_file import CampaignFile

# Logs its run id and pid, blocks until `open` or `open-ID` exists, and prints x.
BLOCKING_SCRIPT = (
    'echo "$1 $$" >> starts; while [ ! -e open ] && [ ! -e "open-$1" ]; do sleep 0.05; done; echo "$2"'
)
SPACE = '[goal]\ny = "minimize"\n[parameters]\nx = { low = 0, high = 1 }\n'


def build_shell_command(script):
    """A command in which $1 is the id, $2 is x and $3 is the run's directory."""
    return ["sh", "-c", script, "sh", "{id}", "{x}", "{dir}"]


def write_campaign(directory, command, space=SPACE, **keys):
    lines = [
        f"{key} = {json.dumps(value)}\n" for key, value in {"command": command, "seed": 0, **keys}.items()
    ]
    path = directory / "campaign.toml"
    path.write_text("".join(lines) + space)
    return path


def run_cli(path, *options):
    return main(["run", str(path), *options])


def load_runs(path):
    return CampaignFile.load(path).open_planner().runs


def load_statuses(path):
    return [run.status for run in load_runs(path)]


def read_attempts(directory):
    """The run id and pid of each attempt so far."""
    path = directory / "starts"
    lines = path.read_text().splitlines() if path.exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def read_attempt_ids(directory):
    return sorted(row for row, _ in read_attempts(directory))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "The condition was still false after the timeout."
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_with_descendants(process):
    """Simulate a power failure: all processes are suspended first, so that none observes another's exit."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        parent.suspend()
        process_tree = [parent, *parent.children(recursive=True)]
        for send_signal in (psutil.Process.suspend, psutil.Process.kill):
            for member in process_tree:
                with suppress(psutil.NoSuchProcess):
                    send_signal(member)
        wait_until(lambda: not any(is_alive(member.pid) for member in process_tree))
    process.wait()


@contextmanager
def start_python(*arguments, **options):
    process = subprocess.Popen([sys.executable, *map(str, arguments)], **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_with_descendants(process)


def start_runner(path, **options):
    return start_python("-m", "bo_planner", "run", path, **options)
