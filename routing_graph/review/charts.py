"""Spend by day as stacked bars."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil

from routing_graph.metrics import Spend

FEWEST_BARS, MOST_BARS = 7, 92


@dataclass(frozen=True)
class Block:
    """Its place and size are in percent."""

    day: date
    profile: str
    usd: float
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Chart:
    blocks: list[Block]
    first: date
    last: date
    days_per_bar: int
    top_usd: float


def by_day(spend: Mapping[tuple[date, str], Spend]) -> Chart | None:
    """Of known cost. A day without spend keeps its place."""
    if not any(each.known_usd for each in spend.values()):
        return None
    last = max(day for day, _ in spend)
    first = min(last - timedelta(FEWEST_BARS - 1), *(day for day, _ in spend))
    days = (last - first).days + 1
    step = ceil(days / MOST_BARS)
    bars: dict[int, dict[str, float]] = {}
    for (day, profile), each in spend.items():
        bar = bars.setdefault((day - first).days // step, {})
        bar[profile] = bar.get(profile, 0) + each.known_usd
    top, width, blocks = max(sum(bar.values()) for bar in bars.values()), 100 / ceil(days / step), []
    for place, bar in bars.items():
        y = 100.0
        for profile, usd in sorted(bar.items()):
            height = 100 * usd / top
            y -= height
            blocks.append(
                Block(first + timedelta(place * step), profile, usd, (place + 0.12) * width, y, width * 0.76, height)
            )
    return Chart(blocks, first, last, step, top)
