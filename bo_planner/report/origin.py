"""The interface that a campaign came from, which determines the report's run labels and commands."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path

_UUID_SUFFIX = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")


@dataclass(frozen=True)
class Origin:
    title: str
    noun: str = "run"
    labels: Sequence[int] | None = None  # the displayed number of each run; by default its id
    format_accept_command: Callable[[int], str] | None = None  # takes a label
    format_correct_command: Callable[[int], str] | None = None
    ask: str = ""  # the command that requests a suggestion
    has_direction: bool = True  # whether minimize or maximize was specified
    skipped_rows: Mapping[int, str] = field(default_factory=dict)  # why each unusable sheet row was skipped

    def get_label(self, row: int) -> int:
        return row if self.labels is None else self.labels[row]

    def format_run_name(self, row: int) -> str:
        return f"{self.noun} {self.get_label(row)}"

    @classmethod
    def from_planner(cls, title: str = "Campaign") -> Origin:
        return cls(
            title,
            format_accept_command="planner.accept({})".format,
            format_correct_command="planner.correct({}, result)".format,
            ask="planner.ask()",
        )

    @classmethod
    def from_study(cls, name: str) -> Origin:
        # A name that ends in a UUID is generated, as for an unnamed study, and is useless as a title.
        title = "Study" if _UUID_SUFFIX.search(name) else name
        return cls(
            title, "trial", format_accept_command="study.sampler.accept(study, {})".format, ask="study.ask()"
        )

    @classmethod
    def from_campaign_file(cls, path: str | PathLike[str]) -> Origin:
        name = fspath(path)
        name = f"./{name}" if name.startswith("-") else name  # otherwise it parses as an option

        def format_command(verb: str, *arguments: object) -> str:
            return shlex.join(["bo-planner", verb, name, *map(str, arguments)])

        return cls(
            Path(path).stem,
            format_accept_command=lambda run: format_command("accept", run),
            format_correct_command=lambda run: format_command("correct", run, "RESULT"),
            ask=format_command("ask"),
        )
