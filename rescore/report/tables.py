"""The report's tables as cells of plain text, shared by the screen, Markdown and HTML."""

from dataclasses import dataclass

from rescore.report.comparison import Comparison, Interval

ABSENT = "-"


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] != ABSENT for row in self.rows)]
        return Table([self.header[i] for i in kept], [[row[i] for i in kept] for row in self.rows])

    def as_text(self) -> str:
        lines = [self.header, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
        )


def percent(rate: float) -> str:
    return f"{rate:.2%}"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else _number(p, ".3f")


def _number(value: float | None, spec: str = ",.1f") -> str:
    return ABSENT if value is None else format(value, spec)


def _interval(interval: Interval, sign: str = "") -> str:
    return " to ".join(format(100 * end, f"{sign}z.2f") for end in interval)


def _size(size: int | None) -> str:
    if size is None:
        return ABSENT
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _with_baselines(result: Comparison, header: list[str], rows: list[list[str]]) -> Table:
    def baseline(name: str, cells: dict[str, str]) -> list[str]:
        return [name, *(cells.get(column, ABSENT) for column in header[1:])]

    first = {"WER": percent(result.first_pass_wer)}
    first["95% interval"] = _interval(result.first_pass_interval)
    oracle = {"WER": percent(result.oracle_wer)}
    rows = [baseline("first pass", first), *rows, baseline("oracle", oracle)]
    return Table(header, rows).without_empty_columns()


def summary(result: Comparison) -> Table:
    header = ["model", "perplexity", "size", "WER", "95% interval", "p", "p (Holm)"]
    rows = [
        [
            system.name,
            _number(system.perplexity),
            _size(system.bytes),
            percent(system.wer),
            _interval(system.wer_interval),
            p_value(system.p_value),
            p_value(system.p_value_holm),
        ]
        for system in result.systems
    ]
    return _with_baselines(result, header, rows)


def error_rates(result: Comparison) -> Table:
    header = ["model", "WER", "95% interval", "change", "its interval", "p", "p (Holm)"]
    header += ["p against best", "helped", "hurt"]
    rows = [
        [
            system.name,
            percent(system.wer),
            _interval(system.wer_interval),
            f"{100 * system.difference:+.2f}",
            _interval(system.difference_interval, "+"),
            p_value(system.p_value),
            p_value(system.p_value_holm),
            p_value(system.p_value_against_best),
            f"{system.better:,}",
            f"{system.worse:,}",
        ]
        for system in result.systems
    ]
    return _with_baselines(result, header, rows)


def perplexities(result: Comparison) -> Table:
    header = ["model", "perplexity", "seen", "unseen", "known words only", "unknown / tokens"]
    header += ["vocabulary", "n-grams", "size", "training", "α"]
    rows = [
        [
            system.name,
            _number(system.perplexity),
            _number(system.perplexity_seen),
            _number(system.perplexity_unseen),
            _number(system.perplexity_without_oov),
            ABSENT if system.tokens is None else f"{system.oov:,} / {system.tokens:,}",
            _number(system.vocabulary, ","),
            _number(system.ngrams, ","),
            _size(system.bytes),
            ABSENT if system.training_seconds is None else f"{system.training_seconds:.1f} s",
            system.alpha if isinstance(system.alpha, str) else _number(system.alpha, ".3g"),
        ]
        for system in result.systems
    ]
    return Table(header, rows).without_empty_columns()


def provenance(result: Comparison) -> Table:
    rows = [
        [each.role, f"{each.path} (sha256 {each.sha256 or 'unknown'})"] for each in result.inputs
    ]
    rows += [[name.replace("_", " "), _setting(value)] for name, value in result.settings.items()]
    rows.append(["versions", ", ".join(map(" ".join, result.versions.items()))])
    return Table(["item", "value"], rows)


def _setting(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key.replace('_', ' ')}: {_setting(v)}" for key, v in value.items())
    if isinstance(value, list):
        return ", ".join(map(_setting, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def method_note(result: Comparison) -> str:
    return (
        f"{result.utterances:,} utterances and {result.words:,} words, with weights "
        f"{result.tuning}. Intervals and tests resample the {result.resampled}. "
        "The change (in points) and p are against the first pass; Holm's p allows for trying "
        "several models, and p against best for all their pairs."
    )
