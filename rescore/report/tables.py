"""The report's tables as cells of plain text, shared by the screen, Markdown and HTML."""

from rescore.report.cells import ABSENT, Table, as_csv, interval, number, p_value, percent, points
from rescore.report.comparison import Comparison, SearchSummary

MAX_EDITS_SHOWN = 5000
KNOWN = "perplexity (known words)"
"""With unknown words, a model could lead by the probability that it gives `<unk>`."""


def _size(size: int | None) -> str:
    if size is None:
        return ABSENT
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _with_baselines(result: Comparison, header: list[str], rows: list[list[str]]) -> Table:
    def baseline(name: str, cells: dict[str, str]) -> list[str]:
        return [name, *(cells.get(column, ABSENT) for column in header[1:])]

    first = {result.label: percent(result.first_pass)}
    first["95% interval"] = interval(result.interval)
    oracle = {result.label: percent(result.oracle)}
    rows = [baseline("first pass", first), *rows, baseline("oracle", oracle)]
    return Table(header, rows).without_empty_columns()


def summary(result: Comparison) -> Table:
    header = ["model", KNOWN, "unknown", "size", result.label, "95% interval", "p", "p (Holm)"]
    rows = [
        [
            system.name,
            number(system.perplexity_without_oov),
            number(system.oov_rate, ".1%"),
            _size(system.bytes),
            percent(system.rate),
            interval(system.interval),
            p_value(system.p_value),
            p_value(system.p_value_holm),
        ]
        for system in result.systems
    ]
    return _with_baselines(result, header, rows)


def error_rates(result: Comparison) -> Table:
    header = ["model", result.label, "95% interval", "change", "its interval", "p", "p (Holm)"]
    header += ["p against best", "helped", "hurt"]
    rows = [
        [
            system.name,
            percent(system.rate),
            interval(system.interval),
            points(system.difference),
            interval(system.difference_interval, "+"),
            p_value(system.p_value),
            p_value(system.p_value_holm),
            p_value(system.p_value_against_best),
            f"{system.better:,}",
            f"{system.worse:,}",
        ]
        for system in result.systems
    ]
    return _with_baselines(result, header, rows)


def figures_as_csv(result: Comparison) -> str:
    """The table's figures unrounded, with rates as fractions."""
    metric = result.metric
    header = ["model", metric, f"{metric}_low", f"{metric}_high", "difference"]
    header += ["difference_low", "difference_high"]
    named = ["p_value", "p_value_holm", "p_value_against_best", "better", "worse"]
    named += ["perplexity", "perplexity_without_oov", "oov", "tokens", "ngrams", "bytes"]
    named += ["oov_rate", "p_value_these_speakers"]
    rows: list[list[object]] = [["first pass", result.first_pass, *result.interval]]
    for system in result.systems:
        rows.append([system.name, system.rate, *system.interval, system.difference])
        rows[-1] += [*system.difference_interval, *(getattr(system, name) for name in named)]
    rows.append(["oracle", result.oracle])
    width = len(header + named)
    return as_csv(header + named, (row + [None] * (width - len(row)) for row in rows))


def perplexities(result: Comparison) -> Table:
    header = ["model", KNOWN, "unknown", "seen", "unseen"]
    header += ["vocabulary", "n-grams", "size", "training", "α"]
    rows = [
        [
            system.name,
            number(system.perplexity_without_oov),
            number(system.oov_rate, ".1%"),
            number(system.perplexity_seen_without_oov),
            number(system.perplexity_unseen_without_oov),
            number(system.vocabulary, ","),
            number(system.ngrams, ","),
            _size(system.bytes),
            ABSENT if system.training_seconds is None else f"{system.training_seconds:.1f} s",
            system.alpha if isinstance(system.alpha, str) else number(system.alpha, ".3g"),
        ]
        for system in result.systems
    ]
    return Table(header, rows).without_empty_columns()


def edits_by_source(result: Comparison) -> Table:
    header = ["model", "source", "edits", "helped", "hurt", "errors saved"]
    rows = []
    for system in result.systems:
        applied = system.edits.applied if system.edits else []
        for source in sorted({edit.source for edit in applied}):
            gains = [edit.gain or 0 for edit in applied if edit.source == source]
            counts = (len(gains), sum(g > 0 for g in gains), sum(g < 0 for g in gains), sum(gains))
            rows.append([system.name, source, *(f"{count:,}" for count in counts)])
        if system.edits and not applied:
            rows.append([system.name, "none made", *["0"] * 4])
    return Table(header, rows)


def edits_made(result: Comparison) -> Table:
    """Those of the best system that has any."""
    edited = [system for system in result.systems if system.edits and system.edits.applied]
    edits = min(edited, key=lambda system: system.rate).edits if edited else None
    rows = [
        [edit.id, edit.old or ABSENT, edit.new or ABSENT, edit.source, edit.effect or ABSENT]
        for edit in (edits.applied[:MAX_EDITS_SHOWN] if edits else [])
    ]
    return Table(["utterance", "was", "became", "source", "effect"], rows)


def hotwords(result: Comparison) -> Table:
    found = {system.name: system.hotwords for system in result.systems if system.hotwords}
    counts = {"first pass": next(iter(found.values())).first_pass, **found} if found else {}
    rows = [
        [
            name,
            f"{each.found:,} of {each.in_references:,}",
            number(each.recall, ".1%"),
            f"{each.false_alarms:,}",
        ]
        for name, each in counts.items()
    ]
    return Table(["model", "hotwords found", "recall", "false alarms"], rows)


def searches(result: Comparison) -> Table:
    header = ["model", "rounds", "kept", "list size", "beam", "pyctcdecode", "Flashlight"]
    rows = [
        [
            system.name,
            rounds(search),
            search.outcome or ABSENT,
            f"{search.list_size:,}",
            number(search.beam, "g"),
            arguments(search.pyctcdecode),
            arguments(search.flashlight),
        ]
        for system in result.systems
        if (search := system.search)
    ]
    return Table(header, rows).without_empty_columns() if rows else Table(header, rows)


def rounds(search: SearchSummary) -> str:
    low, high = min(search.rounds_by_fold, default=0), max(search.rounds_by_fold, default=0)
    in_folds = f" ({low if low == high else f'{low} to {high}'} in each fold)" if high else ""
    return f"{search.rounds}{in_folds}"


def arguments(weights: dict[str, float] | None) -> str:
    return ", ".join(f"{name}={w:.3g}" for name, w in weights.items()) if weights else ABSENT


def provenance(result: Comparison) -> Table:
    rows = [
        [each.role, f"{each.path} (sha256 {each.sha256 or 'unknown'})"] for each in result.inputs
    ]
    rows += [[name.replace("_", " "), _setting(value)] for name, value in result.settings.items()]
    rows.append(["versions", ", ".join(map(" ".join, result.versions.items()))])
    return Table(["item", "value"], rows)


def _setting(value: object) -> str:
    if isinstance(value, dict):
        return (
            "; ".join(f"{key.replace('_', ' ')}: {_setting(v)}" for key, v in value.items())
            or "none"
        )
    if isinstance(value, list):
        return ", ".join(map(_setting, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def method_note(result: Comparison) -> str:
    searched = any(system.search for system in result.systems)
    return (
        f"{result.utterances:,} utterances and {result.words:,} words, with weights "
        f"{result.tuning}. {result.scope} "
        "The change (in points) and p are against the first pass; Holm's p allows for trying "
        "several models, and p against best for all their pairs and for the luck of tuning."
    ) + " Each search finds lists of its own; the oracle is that of the best model's." * searched
