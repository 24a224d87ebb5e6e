"""Runs in the user's names and units: to the engine's arrays, and its verdicts back."""

from bo_planner.history.campaign import Campaign, Limit
from bo_planner.history.record import ManualOverride, Record
from bo_planner.history.run import Run, Status
from bo_planner.history.run_table import RunTable
from bo_planner.history.snapshot import CampaignSnapshot

__all__ = ["Campaign", "CampaignSnapshot", "Limit", "ManualOverride", "Record", "Run", "RunTable", "Status"]
