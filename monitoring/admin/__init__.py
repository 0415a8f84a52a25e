"""Serves the pages, with a module for each noun. Importing a module here registers its pages."""

from monitoring.admin import alerts, monitors, problems

__all__ = ["alerts", "monitors", "problems"]
