"""Readers of the reports and logs of Vivado HLS, Vitis HLS and Vivado."""

from tagforge.tools.reports.project import Design, read_designs
from tagforge.tools.reports.reading import read_log, read_report
from tagforge.tools.reports.report import VendorReport, merge

__all__ = ["Design", "VendorReport", "merge", "read_designs", "read_log", "read_report"]
