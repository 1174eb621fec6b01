"""The smoothers, one a file."""

from collections.abc import Callable
from functools import partial

from lmtrain.counting.counts import Counts
from lmtrain.smoothing.absolute import Absolute
from lmtrain.smoothing.additive import Additive
from lmtrain.smoothing.base import Smoother
from lmtrain.smoothing.good_turing import GoodTuring
from lmtrain.smoothing.kneser_ney import KneserNey
from lmtrain.smoothing.missing_mass import MissingMass
from lmtrain.smoothing.witten_bell import WittenBell


def closed_form(name: str, counts: Counts, delta: float = 1.0) -> Smoother:
    """A smoother whose parameters follow from the counts-of-counts: all but `leave-one-out`."""
    smoothers: dict[str, Callable[[Counts], Smoother]] = {
        "kneser-ney": KneserNey,
        "good-turing": GoodTuring,
        "witten-bell": WittenBell,
        "absolute": Absolute,
        "additive": partial(Additive, delta=delta),
        "missing-mass": MissingMass,
    }
    return smoothers[name](counts)
