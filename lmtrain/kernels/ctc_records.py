"""Reading the best texts out of a CTC search's records, and dropping the records of dead ends."""

from lmtrain.arrays import Floats, Ints, Longs, Singles
from lmtrain.kernels.ctc_search import largest, written
from lmtrain.kernels.ctc_table import PREFIX_COLUMNS, RECORD
from lmtrain.kernels.jit import helper, kernel


@kernel
def collect(records: Ints, costs: Singles, prefixes: Longs, places: Ints) -> int:
    """Keep the records that the prefixes lead to. `places` is a zero for each record in use."""
    for at in range(RECORD, len(prefixes), PREFIX_COLUMNS):
        places[prefixes[at]] = 1
    for record in range(len(places) - 1, 0, -1):
        if places[record]:
            places[records[2 * record]] = 1
            if records[2 * record + 1] < 0:
                places[~records[2 * record + 1]] = 1
    places[0], kept = 0, 1
    for record in range(1, len(places)):
        if places[record]:
            what = records[2 * record + 1]
            records[2 * kept] = places[records[2 * record]]
            records[2 * kept + 1] = what if what >= 0 else ~places[~what]
            costs[kept], places[record] = costs[record], kept
            kept += 1
    for at in range(RECORD, len(prefixes), PREFIX_COLUMNS):
        prefixes[at] = places[prefixes[at]]
    return kept


@helper
def _halve(gains: Floats, detours: Ints, scratch: Floats) -> tuple[int, float]:
    """Keep the better half of a full queue. Returns its size, and the gain to beat."""
    for i in range(len(gains)):
        scratch[i] = gains[i]
    floor, kept = largest(scratch, len(gains), len(gains) // 2), 0
    for i in range(len(gains)):
        if gains[i] > floor or (gains[i] == floor and kept < len(gains) // 4):
            gains[kept], detours[2 * kept] = gains[i], detours[2 * i]
            detours[2 * kept + 1] = detours[2 * i + 1]
            kept += 1
    return kept, floor


@kernel
def best_paths(
    records: Ints, costs: Singles, root: int, tokens: Longs, gains: Floats, detours: Ints,
    scratch: Floats, paths: Ints, turns: Ints, hashes: Longs, offsets: Longs, out: Ints,
) -> int:  # fmt: skip
    """Write the tokens of up to `len(hashes)` distinct texts, best first and each one backwards.

    As in Eppstein's method, a path is an earlier path and one more detour, nearer to the start.
    `paths` and the queue `detours` hold such pairs. Returns the number of texts.
    """
    gains[0], detours[0], detours[1] = 0.0, -1, -1
    waiting, found, floor = 1, 0, -1e300
    while waiting and found < len(hashes):
        best = 0
        for i in range(waiting):
            best = i if gains[i] > gains[best] else best
        gain, waiting = gains[best], waiting - 1
        paths[2 * found], paths[2 * found + 1] = detours[2 * best], detours[2 * best + 1]
        gains[best], detours[2 * best] = gains[waiting], detours[2 * waiting]
        detours[2 * best + 1] = detours[2 * waiting + 1]

        path, ahead = found, 0
        while paths[2 * path] >= 0:
            turns[ahead], path, ahead = paths[2 * path + 1], paths[2 * path], ahead + 1
        record, end, own = root, offsets[found], root
        while record:
            what = records[2 * record + 1]
            if what >= 0:
                out[end], end = what, end + 1
            if ahead and turns[ahead - 1] == record:
                record, own, ahead = ~what, ~what, ahead - 1
            else:
                record = records[2 * record]
        text, in_word = 0, False
        for at in range(end - 1, offsets[found] - 1, -1):
            text, in_word = written(tokens, out[at], text, in_word)
        seen = False
        for i in range(found):
            seen |= hashes[i] == text
        if seen:
            continue

        while own:
            if records[2 * own + 1] < 0 and gain - costs[own] > floor:
                if waiting == len(gains):
                    waiting, floor = _halve(gains, detours, scratch)
                gains[waiting] = gain - costs[own]
                detours[2 * waiting], detours[2 * waiting + 1] = found, own
                waiting += 1
            own = records[2 * own]
        hashes[found], offsets[found + 1] = text, end
        found += 1
    return found
