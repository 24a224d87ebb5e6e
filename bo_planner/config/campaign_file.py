"""A campaign file and its stored planner. Only opening the planner imports numerical libraries."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from bo_planner.config.parsing import parse_campaign_keys
from bo_planner.config.schema import CampaignKeys
from bo_planner.errors import InputValueError, prefix_error_location
lazy from bo_planner.config.builders import build_constraints, build_space, build_validity_limits
lazy from bo_planner.planner import Planner

_PLANNER_OPTIONS = {
    "seed",
    "start_runs",
    "acquisition",
    "kernel",
    "prior",
    "screen",
    "confirm",
    "false_alarms",
}
_MAX_FILE_BYTES = 10_000_000


def load_campaign(path: str | PathLike[str] = "campaign.toml") -> Planner:
    """Return the planner that a campaign file defines. Its `.db` file is opened, or created if missing."""
    return CampaignFile.load(path).open_planner()


@dataclass(frozen=True)
class CampaignFile:
    path: Path
    keys: CampaignKeys

    @classmethod
    def load(cls, path: str | PathLike[str]) -> CampaignFile:
        """Read the file and validate its keys. An error names the file and the key."""
        path = Path(path).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"There is no campaign file {path}. `bo-planner init` writes one.")
        with prefix_error_location(path):
            if path.suffix == ".db" or path.stat().st_size > _MAX_FILE_BYTES:
                template = "This is not a campaign file. Pass the .toml file, of at most {limit:,} bytes."
                raise InputValueError("not_a_campaign_file", template, limit=_MAX_FILE_BYTES)
            try:
                text = path.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:
                template = "TOML requires UTF-8. Save the file in that encoding."
                raise InputValueError("invalid_encoding", template) from None
            return cls(path, parse_campaign_keys(text))

    @property
    def database(self) -> Path:
        return self.path.with_suffix(".db")

    @property
    def budget(self) -> int | None:
        return self.keys.budget

    def open_planner(self, *, create: bool = True) -> Planner:
        """Open the stored campaign. If none exists and `create` is false, return an in-memory planner."""
        keys = self.keys
        with prefix_error_location(self.path):
            return Planner(
                build_space(keys, self.path.parent),
                keys.goal,
                constraints=build_constraints(keys),
                valid=build_validity_limits(keys),
                path=self.database if create or self.database.exists() else None,
                **keys.model_dump(include=_PLANNER_OPTIONS, exclude_none=True),
            )
