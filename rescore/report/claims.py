"""What a test against a baseline allows one to say."""

from rescore.metrics.significance import LEVEL


def describe_test(subject: str, p_value: float, p_value_these_speakers: float) -> str:
    """A clause on the `subject`, such as `gain`."""
    if p_value < LEVEL:
        return f"the {subject} is significant ({_p(p_value)})"
    if p_value_these_speakers < LEVEL:
        return (
            f"the {subject} holds for these speakers only ({_p(p_value_these_speakers)}), as there "
            f"are too few speakers, or they differ too much, to claim it for others ({_p(p_value)})"
        )
    return f"the data cannot tell that {subject} from chance ({_p(p_value)})"


def _p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
