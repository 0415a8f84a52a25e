"""Defines the periodic tasks. Each does only a little at a time, so that other work is not kept waiting."""

import time

from trajectories.erasure import remember_end_users
from trajectories.fees import price_trajectories
from trajectories.models import Store
from trajectories.storage.cleaning_up import clean_up
from trajectories.storage.erasing import erase, past_retention
from trajectories.storage.handing_over import hand_over_spans, handover_summons
from trajectories.storage.refreshing import assembly_summons, refresh_grown, refresh_stale

MAX_ERASING_SECONDS = 1
MAX_PRICING_SECONDS = 1
MAX_REFRESHING_SECONDS = 2


def erase_expired() -> None:
    if days := Store.current().retention_days:
        expired = past_retention(days)
        remember_end_users(expired)
        erase(expired, seconds=MAX_ERASING_SECONDS)


def refresh_some_stale() -> None:
    """Assembles what the writers have left, so that a reader seldom has to wait for that."""
    refresh_stale(seconds=MAX_REFRESHING_SECONDS)


def refresh_some_grown() -> None:
    refresh_grown(seconds=MAX_REFRESHING_SECONDS)


def hand_over_some() -> None:
    if not hand_over_spans(deadline=time.monotonic() + MAX_REFRESHING_SECONDS):
        handover_summons.send()
    assembly_summons.send()


def clean_up_some() -> None:
    clean_up(deadline=time.monotonic() + MAX_ERASING_SECONDS)


def price_some() -> None:
    price_trajectories(seconds=MAX_PRICING_SECONDS)
