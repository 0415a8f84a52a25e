"""Holds what higher apps hand to this one in `AppConfig.ready()`."""

from collections.abc import Callable
from decimal import Decimal

countable_models: Callable[[], dict[str, bool]] = dict
"""It returns every model's code, with whether a budget can count its calls. The gateway sets it."""
conversions: list[Callable[[Decimal], None]] = []
"""Each multiplies the amounts that its app stores, when the installation changes its currency."""
