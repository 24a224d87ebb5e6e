"""The read-only methods of `Planner`. Each queries a fresh snapshot."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

lazy import pandas as pd

from bo_planner.gp import GaussianProcess
from bo_planner.history import summary
from bo_planner.history.edits import Params
from bo_planner.history.intervals import IntervalPrediction
from bo_planner.history.run import Run
from bo_planner.history.snapshot import CampaignSnapshot


class CampaignQueries(ABC):
    @abstractmethod
    def review(self) -> CampaignSnapshot: ...

    @property
    def runs(self) -> list[Run]:
        return list(self.review().runs)

    def best(self) -> Run:
        """The best feasible kept run, allowing for established noise. `reason` names any better reading."""
        return self.review().best()

    def unconfirmed(self) -> list[Run]:
        """Suspect runs that would beat the best, or join the front, if a repeat confirmed them."""
        return self.review().unconfirmed()

    def pareto(self) -> list[Run]:
        """The feasible kept runs that no other run beats on every goal, allowing for established noise."""
        return self.review().pareto()

    def predict(
        self, settings: Iterable[Params], outcome: str | None = None, *, include_noise: bool = False
    ) -> IntervalPrediction:
        """An outcome's `mean`, `std` and 95% interval from `low` to `high`. By default, the first goal's.

        They describe the noise-free outcome, or with `include_noise`, a new measurement of it.
        """
        return self.review().predict(settings, outcome, include_noise=include_noise)

    @property
    def model(self) -> GaussianProcess:
        """The first goal's process. It sees the unit cube, and values warped and to be minimised."""
        return self.review().model().gp

    def to_dataframe(self) -> pd.DataFrame:
        return self.review().to_dataframe()

    def __repr__(self) -> str:
        return summary.format_as_text(self.review())

    def _repr_html_(self) -> str:
        return summary.format_as_html(self.review())
