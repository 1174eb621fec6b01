"""Just enough plotting for the report: axes and marks, as inline SVG styled by the page."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

Point = tuple[float, float]
Spacing = Literal["linear", "log", "count"]
_SPACINGS: dict[Spacing, Callable[[float], float]] = {
    "linear": float,
    "log": math.log,
    "count": lambda count: math.log(count + 1),
}


@dataclass(frozen=True)
class Axis:
    """An axis that spans `values`. `count` spacing is logarithmic but includes zero."""

    values: Sequence[float]
    label: str = ""
    spacing: Spacing = "linear"
    ticks: Sequence[tuple[float, str]] | None = None

    def extent(self) -> tuple[float, float]:
        low, high = (_SPACINGS[self.spacing](pick(self.values)) for pick in (min, max))
        margin = 0.06 * (high - low) or 0.1 * abs(high) or 0.5
        return low - margin, high + margin

    def marks(self) -> Sequence[tuple[float, str]]:
        if self.ticks is not None:
            return self.ticks
        low, high = self.extent()
        if self.spacing == "linear":
            steps = (m * 10 ** math.floor(math.log10((high - low) / 6)) for m in (1, 2, 5, 10))
            step = next(step for step in steps if (high - low) / step <= 6.01)
            values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        else:
            multiples = (1, 2, 5) if high - low < 5 else (1,)
            first = 0 if self.spacing == "count" else math.floor(low / math.log(10))
            powers = range(first, math.ceil(high / math.log(10)) + 1)
            values = [0] * (self.spacing == "count") + [
                m * 10**p for p in powers for m in multiples
            ]
            values = [v for v in values if low <= _SPACINGS[self.spacing](v) <= high]
            values = values[:: len(values) // 8 + 1]
        return [(value, _tick(value)) for value in values]


def _tick(value: float) -> str:
    digits, _, exponent = f"{value:.6e}".partition("e")
    if value and not 0.01 <= abs(value) < 1e5 and float(digits) == 1:
        return "10" + str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{value:g}".replace("-", "−")


class Plot:
    """Marks are placed in data coordinates and take their looks from CSS classes."""

    def __init__(self, title: str, x: Axis, y: Axis, size: Point = (400, 270), left: int = 54):
        self.title, self.size = title, size
        self.left, self.right, self.top, self.bottom = left, size[0] - 12, 8, size[1] - 40
        self._x = _scale(x, self.left, self.right)
        self._y = _scale(y, self.bottom, self.top)
        self._parts: list[Markup] = []
        self._draw_axes(x, y)

    def _draw_axes(self, x: Axis, y: Axis) -> None:
        for value, text in x.marks():
            self.rule(value, "grid")
            self._add("text", "tick middle", text, x=self._x(value), y=self.bottom + 15)
        for value, text in y.marks():
            at = self._y(value)
            self._add("line", "grid", x1=self.left, x2=self.right, y1=at, y2=at)
            self._add("text", "tick end", text, x=self.left - 6, y=at + 4)
        self._add("text", "middle", x.label, x=(self.left + self.right) / 2, y=self.bottom + 34)
        middle = (self.top + self.bottom) / 2
        self._add("text", "middle", y.label, x=-middle, y=12, transform="rotate(-90)")

    def _add(self, tag: str, style: str, content: str = "", **attributes: float | str) -> None:
        written = Markup().join(
            Markup(' {}="{}"').format(name, value if isinstance(value, str) else f"{value:.1f}")
            for name, value in attributes.items()
        )
        self._parts.append(
            Markup('<{0} class="{1}"{2}>{3}</{0}>').format(tag, style, written, content)
        )

    def _coordinates(self, points: Iterable[Point]) -> str:
        return " ".join(f"{self._x(x):.1f},{self._y(y):.1f}" for x, y in points)

    def rule(self, x: float, style: str, tip: str = "") -> None:
        at = self._x(x)
        self._add("line", style, _tip(tip), x1=at, x2=at, y1=self.top, y2=self.bottom)

    def line(self, points: Iterable[Point], style: str, tip: str = "") -> None:
        self._add("polyline", f"line {style}", _tip(tip), points=self._coordinates(points))

    def area(self, points: Iterable[Point], style: str) -> None:
        self._add("polygon", style, points=self._coordinates(points))

    def dot(self, x: float, y: float, style: str, tip: str = "", radius: float = 4.5) -> None:
        self._add("circle", f"dot {style}", _tip(tip), cx=self._x(x), cy=self._y(y), r=radius)

    def __html__(self) -> Markup:
        return Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>').format(
            *self.size, self.title, Markup().join(self._parts)
        )


def _scale(axis: Axis, start: float, end: float) -> Callable[[float], float]:
    low, high = axis.extent()
    space = _SPACINGS[axis.spacing]
    return lambda value: start + (space(value) - low) / (high - low) * (end - start)


def _tip(text: str) -> Markup:
    return Markup("<title>{}</title>").format(text) if text else Markup()
