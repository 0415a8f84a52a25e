"""What higher apps hand to this one in `AppConfig.ready()`."""

from collections.abc import Callable
from decimal import Decimal

priced_models: Callable[[], dict[str, bool]] = dict
"""Every model's code, and whether its calls get a fee."""
conversions: list[Callable[[Decimal], None]] = []
"""Each multiplies the amounts that its app stores, when the installation changes its currency."""
