"""What higher apps hand to this one in `AppConfig.ready()`."""

from collections.abc import Callable, Iterable

template_sources: list[Callable[[tuple[str, str] | None], Iterable[str]]] = []
"""Each gives templates that a recorded prompt may have come from, given the name and version that it had."""
