from dataclasses import dataclass

from evalplatform.scoring.statistics import percentile


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    limit: float
    unit: str
    detail: str = ""

    @property
    def is_met(self) -> bool:
        return self.value < self.limit


def tail_ms(what: str, seconds: list[float], limit: float) -> Figure:
    """The 95th percentile is held against the target; the median and the worst stand beside it."""
    values = [round(value * 1000) for value in seconds]
    detail = f"median {percentile(values, 0.5)}, worst {max(values)}, n={len(values)}"
    return Figure(f"{what}, 95th percentile", percentile(values, 0.95) or 0, limit, "ms", detail)
