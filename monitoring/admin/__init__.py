"""Serves the pages, with a module for each noun. Importing a module here registers its pages."""

from monitoring.admin import alerts, problems

__all__ = ["alerts", "problems"]
