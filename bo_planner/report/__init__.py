"""Plots and the one-page report, made from a frozen snapshot."""

from bo_planner.report.origin import Origin
from bo_planner.report.page import validate_report_path, write_report

__all__ = ["Origin", "validate_report_path", "write_report"]
