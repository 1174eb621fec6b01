"""ESPnet2 decoding folders: `[logdir/][output.J/]{n}best_recog/{text,score,scores}`."""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from lmtrain.console import notes
from rescore.formats.assemble import MAX_COLUMNS, Convention, from_rows
from rescore.formats.source import NUMBER, Source, shorten
from rescore.nbest import NBest

_RANK = re.compile(r"(\d{1,9})best_recog")
_JOB = re.compile(r"logdir|output\.\d+")
_PART = re.compile(rf"""\b(\w+)['"]?\s*[:=]\s*(?:tensor\(\[?|np\.float\d+\()?({NUMBER})""")
_DEVICE = re.compile(r"""device=['"][^'"]*['"]""")
_LM_PARTS = {"lm": "first_pass_lm", "ngram": "first_pass_ngram"}

Columns = dict[str, NDArray[np.float64]]


def _rank_folders(folder: Source, depth: int = 2) -> list[tuple[int, Source]]:
    """Find the `{n}best_recog` folders. Jobs come first, as recipes merge only rank 1."""
    jobs = [child for child in folder.children if depth and _JOB.fullmatch(child.name)]
    return [found for job in jobs for found in _rank_folders(job, depth - 1)] or [
        (int(match[1]), child)
        for child in folder.children
        if child.is_folder and (match := _RANK.fullmatch(child.name))
    ]


def detect(source: Source) -> bool:
    return bool(_rank_folders(source))


def read(source: Source) -> NBest:
    keys: list[str] = []
    texts: list[str] = []
    ranks: list[int] = []
    totals, parts = [], []
    for rank, folder in _rank_folders(source):
        files = {file.name: file for file in folder.files}
        if "text" not in files or not files.keys() & {"score", "scores"}:
            raise folder.fault("needs both a `text` and a `score` file; did decoding finish?")
        table = files["text"].table()
        keys += table
        texts += table.values()
        ranks += [rank] * len(table)
        totals.append(_totals(files.get("score") or files["scores"], list(table)))
        parts.append(files.get("scores") if "score" in files else None)
    if not keys:
        raise source.fault("holds no hypotheses in folders such as logdir/output.1/1best_recog")
    unranked = set(keys) - {key for key, rank in zip(keys, ranks, strict=True) if rank == 1}
    if unranked:
        raise source.fault(f"{shorten(min(unranked))} is missing from 1best_recog; copy it again")

    scores = {"acoustic": np.concatenate(totals)}
    weights = {"acoustic": 1.0}
    included = "any LM fused while decoding is inside the score"
    if all(parts):
        columns = _read_parts([file for file in parts if file], [len(t) for t in totals], keys)
        scores, weights = _separate(source, scores["acoustic"], columns)
        if len(weights) > 1:
            included = "the fused LM is kept apart, using the `scores` files"
        elif not columns.keys() & _LM_PARTS.keys():
            included = "none, according to the `scores` files"
    convention = Convention(included)
    return from_rows(source, convention, keys, texts, scores, ranks=ranks, first_pass=weights)


def _totals(file: Source, keys: list[str]) -> NDArray[np.float64]:
    """Read `tensor(-3.2)`, `tensor(-3.2, device='cuda:0')` or a bare number."""
    table = {
        key: value[7:-1].partition(", ")[0]
        if value[:7] == "tensor(" and value[-1] == ")"
        else value
        for key, value in file.table().items()
    }
    return file.numbers(table, keys)


def _read_parts(files: list[Source], sizes: list[int], keys: list[str]) -> Columns:
    """Read each scorer's unweighted score, printed as a dictionary or as `name=value` pairs."""
    columns: Columns = defaultdict(lambda: np.zeros(len(keys)))
    start = 0
    for file, size in zip(files, sizes, strict=True):
        table = file.table()
        for row, key in enumerate(keys[start : start + size], start):
            pairs = _PART.findall(_DEVICE.sub("", table.get(key, "")))
            # Too-short audio is given an empty dictionary.
            if not pairs and table.get(key) not in ("{}", ""):
                raise file.fault(f"expected scores like {{'ctc': -1.5}} for {shorten(key)}")
            for name, value in pairs:
                columns[name][row] = float(value)
                if len(columns) > MAX_COLUMNS:
                    raise file.fault(f"names more than {MAX_COLUMNS} scorers")
        start += size
    return dict(columns)


def _separate(
    source: Source, total: NDArray[np.float64], parts: Columns
) -> tuple[Columns, dict[str, float]]:
    """Take the LMs out of the total. Their weights are not written, but the total is linear."""
    scores, weights = {"acoustic": total}, {"acoustic": 1.0}
    if not parts:
        return scores, weights
    matrix = np.column_stack(list(parts.values()))
    usable = (np.abs(matrix) < 1e8).all(axis=1) & (np.abs(total) < 1e8)
    fitted, _, rank, _ = np.linalg.lstsq(matrix[usable], total[usable])
    residual = np.abs(matrix[usable] @ fitted - total[usable])
    if rank < len(parts) or residual.max() > 0.01 + 1e-4 * np.abs(total[usable]).max():
        notes.warning(f"{source.path}: `scores` does not determine `score`, so only it is used")
        return scores, weights
    for (name, column), weight in zip(parts.items(), fitted.round(4).tolist(), strict=True):
        if name in _LM_PARTS:
            scores[_LM_PARTS[name]], weights[_LM_PARTS[name]] = column, weight
            scores["acoustic"] = scores["acoustic"] - weight * np.nan_to_num(column)
        else:
            scores[f"first_pass_{name}"] = column
    return scores, weights
