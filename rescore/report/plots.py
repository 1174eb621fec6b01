"""The report's pictures. Colour shows the smoother and the mark its projection."""

from rescore.report.cells import percent
from rescore.report.comparison import Comparison, Evidence, Faithfulness, System
from rescore.report.svg import Axis, Plot

_COLOURS = 7


def styles(result: Comparison) -> dict[str, str]:
    """Each system's CSS classes, by name."""
    families: dict[str, int] = {}
    found = {}
    for system in result.systems:
        family, _, projection = system.name.partition("+")
        colour = families.setdefault(family, len(families)) % _COLOURS
        mark = {"": "", "mls": "mls"}.get(projection, "hls")
        found[system.name] = f"c{colour} {mark}"
    return found


def wer_intervals(result: Comparison) -> Plot:
    rows = [("first pass", "plain", result.first_pass, result.interval)]
    style = styles(result)
    rows += [(s.name, style[s.name], s.rate, s.interval) for s in result.systems]
    values = [100 * rate for *_, wer, interval in rows for rate in (wer, *interval)]
    plot = _ladder(
        f"{result.label} with 95% intervals",
        Axis(values, f"{result.label} (%)"),
        [row[0] for row in rows],
    )
    plot.rule(100 * result.first_pass, "baseline", "first pass")
    for place, (name, look, wer, interval) in enumerate(rows):
        plot.line([(100 * end, -place) for end in interval], f"{look} solid")
        plot.dot(100 * wer, -place, look, f"{name}: {percent(wer)}")
    return plot


def paired_intervals(result: Comparison) -> Plot:
    style = styles(result)
    values = [
        100 * end for s in result.systems for end in (0, s.difference, *s.difference_interval)
    ]
    names = [system.name for system in result.systems]
    plot = _ladder(f"Change in {result.label}", Axis(values, "change (points)"), names)
    plot.rule(0, "baseline", "first pass")
    for place, system in enumerate(result.systems):
        look, change = style[system.name], 100 * system.difference
        plot.line([(100 * end, -place) for end in system.difference_interval], f"{look} solid")
        plot.dot(change, -place, look, f"{system.name}: {change:+.2f}")
    return plot


def _ladder(title: str, x: Axis, names: list[str]) -> Plot:
    """A plot with a row for each name, at heights 0, -1, -2 and so on."""
    labels = [name if len(name) <= 22 else f"{name[:10]}…{name[-11:]}" for name in names]
    y = Axis([0.3, 0.7 - len(names)], ticks=[(-place, text) for place, text in enumerate(labels)])
    size = (440, max(140, 21 * len(names) + 48))
    return Plot(title, x, y, size, left=14 + 7 * max(map(len, labels)))


def perplexity_against_wer(result: Comparison) -> Plot | None:
    points = [(p, 100 * s.rate, s.name) for s in result.systems if (p := s.perplexity_without_oov)]
    if not points or not result.perplexity_comparable:
        return None
    xs, ys, _ = zip(*points, strict=True)
    unknown = max(system.oov_rate or 0 for system in result.systems)
    title = f"perplexity on known words ({unknown:.1%} unknown)"
    x = Axis(xs, title, "log" if max(xs) > 8 * min(xs) else "linear")
    plot = Plot(f"Perplexity against {result.label}", x, Axis(ys, f"{result.label} (%)"))
    style = styles(result)
    for perplexity, wer, name in points:
        plot.dot(perplexity, wer, style[name], f"{name}: {perplexity:.1f}, {wer:.2f}%", 5.5)
    return plot


def wer_against_weight(result: Comparison) -> Plot:
    def curve(system: System) -> list[tuple[float, float]]:
        return [(weight, 100 * wer) for weight, wer in system.curve]

    # The curves are of reranking alone.
    systems = [system for system in result.systems if not system.edits]
    xs, ys = zip(*(point for system in systems for point in curve(system)), strict=True)
    plot = Plot(
        f"{result.label} against LM weight", Axis(xs, "LM weight"), Axis(ys, f"{result.label} (%)")
    )
    style = styles(result)
    for system in systems:
        plot.line(curve(system), f"{style[system.name]} thin", system.name)
    for system in systems:
        plot.dot(system.lm_weight, 100 * system.rate, style[system.name], system.name, 3.5)
    return plot


def oracle_against_depth(result: Comparison) -> Plot:
    points = [(depth, 100 * wer) for depth, wer in result.oracle_by_depth]
    depths, rates = zip(*points, strict=True)
    best = 100 * min(system.rate for system in result.systems)
    ticks = [(depth, str(depth)) for depth in depths] if depths[-1] <= 12 else None
    x = Axis(depths, "N (distinct hypotheses)", "linear" if depths[-1] <= 30 else "log", ticks)
    plot = Plot(f"Oracle {result.label} against N", x, Axis([*rates, best], f"{result.label} (%)"))
    plot.line([(depths[0], best), (depths[-1], best)], "baseline", result.best)
    plot.line(points, "plain")
    for depth, wer in points:
        plot.dot(depth, wer, "plain", f"N = {depth}: {wer:.2f}%", 3)
    return plot


def faithfulness(evidence: Evidence, model: Faithfulness) -> Plot:
    """Probability against count, over the band that the MLS allows. All models share axes."""
    shown = [p for each in evidence.models for p in each.probabilities]
    shown += [(max(evidence.counts) + 1) * each.scale for each in evidence.models]
    x = Axis([0, *evidence.counts], "count", "count")
    plot = Plot(model.system, x, Axis(shown, "probability", "log"), (250, 210), left=56)
    counts = sorted({0, *evidence.counts})
    upper = [(count, (count + 1) * model.scale) for count in counts]
    lower = [(count, max(count * model.scale, min(shown))) for count in reversed(counts)]
    plot.area(upper + lower, "band")
    words = zip(evidence.words, evidence.counts, model.probabilities, model.outside, strict=True)
    for word, count, probability, outside in words:
        tip = f"{word}: count {count}, probability {probability:.2g}"
        plot.dot(count, probability, "outside" if outside else "inside", tip, 2.6)
    return plot
