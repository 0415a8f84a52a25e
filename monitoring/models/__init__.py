"""Defines the tables, with a module for each noun. Import the models from here."""

from monitoring.models.alerts import Alert, AlertKind, AlertStatus, AppCheck, CloseReason, Threshold
from monitoring.models.problems import Occurrence, Problem, ProblemCase, ProblemKind, ProblemStatus
from monitoring.models.traffic import Checkpoint, CountedConversation, CountedPrice, CountingLock, HourlyTally

__all__ = [
    "Alert",
    "AlertKind",
    "AlertStatus",
    "AppCheck",
    "Checkpoint",
    "CloseReason",
    "CountedConversation",
    "CountedPrice",
    "CountingLock",
    "HourlyTally",
    "Occurrence",
    "Problem",
    "ProblemCase",
    "ProblemKind",
    "ProblemStatus",
    "Threshold",
]
