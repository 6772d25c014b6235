"""What a plot is made of.

Marks are paths in a box that is stretched to fit the page. Text is placed outside that box, by
percentages, so that it keeps its size on any screen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from app.dashboard.plots.axes import PlotAxis, drawable
from app.dashboard.plots.thinning import envelope, extremes, one_per_cell, stretches
from scoring.arrays import FloatArray
from scoring.trace import Trace

SIDE = 2000


@dataclass(frozen=True)
class PlottedPair:
    """Two fits on the rows that were judged."""

    champion: Trace
    challenger: Trace
    # None for a comparison of two means.
    gains: FloatArray | None
    # The champion's score on each row, if a gain can be stated as a share of it.
    baseline: FloatArray | None
    # From 0 to 1: how much of a page's room for points this pair may use.
    room: float = 1.0
    # What the gains are of, in words.
    score_name: str = "score"
    # Whether that is a metric of the whole sample, which no row has a score in.
    of_whole_sample: bool = False

    @property
    def fits(self) -> dict[str, Trace]:
        return {"champion": self.champion, "challenger": self.challenger}

    def allowance(self, full: int, least: int) -> int:
        return max(least, int(full * self.room))


@dataclass(frozen=True)
class Mark:
    # CSS classes.
    style: str
    path: str


@dataclass
class Chart:
    title: str
    x: PlotAxis
    y: PlotAxis
    note: str = ""
    # Whether lines break where steps are missing.
    keeps_gaps: bool = False
    marks: list[Mark] = field(default_factory=list)

    def line(self, style: str, x: FloatArray, y: FloatArray, strips: int) -> None:
        shown = drawable(y)
        x, y, paths = x[shown], y[shown], []
        for part, own in self._parts(x, strips):
            kept = extremes(x[part], y[part], own)
            paths.append(f"M{' '.join(self._points(x[part][kept], y[part][kept]))}h0")
        self._add(f"line {style}", "".join(paths), len(x))

    def band(
        self, style: str, x: FloatArray, lower: FloatArray, upper: FloatArray, strips: int
    ) -> None:
        paths = []
        for part, own in self._parts(x, strips):
            at, low, high = envelope(x[part], lower[part], upper[part], own)
            if outline := self._points(np.r_[at, at[::-1]], np.r_[high, low[::-1]]):
                paths.append(f"M{' '.join(outline)}Z")
        self._add(f"band {style}", "".join(paths), len(paths))

    def whiskers(
        self, style: str, x: FloatArray, lower: FloatArray, upper: FloatArray, strips: int
    ) -> None:
        x, lower, upper = envelope(x, lower, upper, strips)
        ends = zip(self._points(x, lower), self._points(x, upper), strict=True)
        self._add(f"whiskers {style}", "".join(f"M{a} {b}" for a, b in ends), len(x))

    def dots(self, style: str, x: FloatArray, y: FloatArray, side: int = 60) -> None:
        shown = drawable(x) & drawable(y)
        x, y = x[shown], y[shown]
        kept = one_per_cell(self.x.share(x), self.y.share(y), side)
        points = self._points(x[kept], y[kept])
        self._add(f"dots {style}", "".join(f"M{point}h0" for point in points), len(kept))

    def bars(self, style: str, edges: FloatArray, heights: FloatArray) -> None:
        corners = np.column_stack([edges[:-1], edges[:-1], edges[1:], edges[1:]])
        levels = np.outer(heights, [0, 1, 1, 0])
        outlines = (" ".join(self._points(x, y)) for x, y in zip(corners, levels, strict=True))
        self._add(f"bars {style}", "".join(f"M{each}Z" for each in outlines), len(heights))

    def guide(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.line("guide", np.array([start[0], end[0]]), np.array([start[1], end[1]]), 1)

    def _parts(self, x: FloatArray, strips: int) -> list[tuple[slice, int]]:
        """Each unbroken stretch, and its share of the strips."""
        parts = stretches(x, strips) if self.keeps_gaps else [slice(None)]
        return [(part, max(1, strips * len(x[part]) // max(len(x), 1))) for part in parts]

    def _add(self, style: str, path: str, size: int) -> None:
        if size:
            self.marks.append(Mark(style, path))

    def _points(self, x: FloatArray, y: FloatArray) -> list[str]:
        across = np.rint(SIDE * self.x.share(x)).astype(int).tolist()
        down = np.rint(SIDE * (1 - self.y.share(y))).astype(int).tolist()
        return [f"{a},{b}" for a, b in zip(across, down, strict=True)]


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    # How to read it, and what was left out.
    caption: str
    charts: Sequence[Chart]
    x_title: str = ""
    y_title: str = ""
    # The styles of marks, and what they mean.
    legend: Sequence[tuple[str, str]] = ()
    # Charts that stay folded away until asked for.
    more: Sequence[Chart] = ()
