"""The comparison's conclusions, in sentences."""

from collections.abc import Sequence

from rescore.experiment.leakage import BY_CHANCE
from rescore.metrics.significance import LEVEL, holm
from rescore.report.claims import describe_test
from rescore.report.comparison import Overlap, System


def verdict(
    systems: list[System],
    best: System,
    first_pass: float,
    label: str,
    scope: str = "",
    overlap: Sequence[Overlap] = (),
) -> str:
    """Which model wins, and whether the data can tell it from the first pass and the rest."""
    named = [each for each in overlap if each.copied > BY_CHANCE]
    counts = [f"{each.copied:,} of the {each.references:,} {each.role}" for each in named]
    copies = f"The training text holds at least {' and '.join(counts)} references"
    if any(each.leaked for each in overlap):
        return (
            f"Nothing is claimed, because of an overlap. {copies}, so the error rates say nothing "
            "of new speech. Take those sentences out of --train and compare again."
        )
    caveat = f"{copies}; the tests take no gain from that overlap." if counts else ""
    return " ".join(filter(None, [_ranking(systems, best, first_pass, label), scope, caveat]))


def _ranking(systems: list[System], best: System, first_pass: float, label: str) -> str:
    if best.rate >= first_pass:
        return (
            f"No model improves on the first pass, whose {label} is {first_pass:.2%}; "
            f"the closest is {best.name} with {best.rate:.2%}."
        )
    if len(systems) == 1:
        lead = f"gives a {label} of"
    elif sum(system.rate == best.rate for system in systems) > 1:
        lead = f"shares the lowest {label},"
    else:
        lead = f"has the lowest {label},"
    opening = f"{best.name} {lead} {best.rate:.2%} against {first_pass:.2%} for the first pass"
    adjusted = holm([system.p_value_these_speakers for system in systems])
    here = next(p for system, p in zip(systems, adjusted, strict=True) if system is best)
    gain = describe_test("gain", best.p_value_holm, here)
    return f"{opening}; {gain}{_against_rivals(systems, best, here < LEVEL)}."


def _against_rivals(systems: list[System], best: System, gain_holds_here: bool) -> str:
    rivals = [system for system in systems if system is not best]
    if not rivals:
        return ""
    close = [rival.name for rival in rivals if (rival.p_value_against_best or 0) >= LEVEL]
    if not close:
        link = "and" if best.p_value_holm < LEVEL else "but"
        return f", {link} this model is significantly better than every other"
    share = "any" if len(close) == len(rivals) else len(close)
    named = " or ".join(close) if len(close) <= 3 else f"{share} of the other {len(rivals)}"
    if best.p_value_holm < LEVEL:
        return f", but the data cannot tell this model from {named}"
    if gain_holds_here:
        return f"; the data cannot tell this model from {named}"
    return f", nor this model from {named}"


def perplexity_note(systems: list[System]) -> tuple[bool, str]:
    """Whether the perplexities can be ranked. A small vocabulary leaves out the hard words."""
    measured = [system for system in systems if system.perplexity is not None]
    if not measured:
        return False, "Perplexity is measured for n-gram models only."
    # A binary without words has a vocabulary that nothing is known to share.
    if len({(each.vocabulary_sha256 or each.name, each.tokens) for each in measured}) > 1:
        return False, (
            "These perplexities cannot be compared: the models have different vocabularies, and "
            "one that knows fewer words has an easier task. Rank them by errors, or train them all "
            "with one --vocab."
        )
    first = measured[0]
    note = (
        f"Measured on the test references, with one shared vocabulary of {first.vocabulary:,} "
        "words. Unknown words are left out, so that no model leads by its guess for <unk>."
    )
    if any(system.training_seconds is not None for system in measured):
        note += (
            " Seen and unseen split the tokens by whether their whole n-gram is in the training "
            "text. Training times leave out the counting, which all methods share."
        )
    return True, note
