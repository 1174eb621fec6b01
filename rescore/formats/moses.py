"""Moses N-best lists: `id ||| text ||| features ||| total`."""

import re
from collections import Counter

import numpy as np

from rescore.formats.assemble import Convention, from_rows
from rescore.formats.parts import part_columns, separate_lms
from rescore.formats.source import Source
from rescore.nbest import NBest

CONVENTION = Convention("any LM is inside the total")


def detect(source: Source) -> bool:
    return bool(re.match(r"[^\s{\[|]+\s*\|\|\|", source.first_line))


def read(source: Source) -> NBest:
    keys, texts, totals, features = [], [], [], []
    for number, line in source.lines():
        fields = line.split("|||")
        if len(fields) < 4:
            raise source.fault("expected `id ||| text ||| features ||| total`", number)
        keys.append(fields[0].strip())
        texts.append(fields[1].strip())
        features.append(_features(source, fields[2], number))
        totals.append(source.number(fields[3].strip(), number))

    # The ids are line numbers of the input, unless the references use them too.
    lists, wanted = set(keys), source.options.utterances
    if wanted and lists.isdisjoint(wanted) and lists == set(map(str, range(len(lists)))):
        names = source.name_lists(len(lists))
        keys = [names[int(key)] for key in keys]

    columns = part_columns(source, features)
    scores = {"acoustic": np.array(totals), **columns}
    nbest = from_rows(source, CONVENTION, keys, texts, scores, first_pass={"acoustic": 1.0})
    if columns:
        lms = [name for name in columns if re.fullmatch(r"first_pass_lm[\d_]*", name)]
        separate_lms(source, nbest, lms)
    return nbest


def _features(source: Source, field: str, line: int) -> dict[str, float]:
    """Read `lm: -1 tm: -2 -3` or `LM0= -1`. A name's later values are `tm_2`, `tm_3` and so on."""
    features = {}
    uses: Counter[str] = Counter()
    name = "feature"
    for token in field.split():
        if token[-1] in ":=":
            name = token[:-1].lower()
            name = "lm" if name == "lm0" else name
            continue
        if "=" in token:
            name, _, token = token.lower().rpartition("=")
        uses[name] += 1
        features[name if uses[name] == 1 else f"{name}_{uses[name]}"] = source.number(token, line)
    return features
