"""Decide from paired rounds which gates have regressed."""

import statistics
from operator import truediv

LIMIT = 1.15
ATTEMPTS = 3


def ratios(names, measure):
    """Return each gate's time over the base's; None if either side gave no timing.

    One process can be unlucky in its memory layout, so a gate over the limit is measured again
    in new ones, and keeps its lowest ratio.
    """
    found, doubtful = {}, set(names)
    for _ in range(ATTEMPTS):
        base, head = measure(doubtful)
        for name in doubtful:
            if name in base and name in head:
                ratio = statistics.median(map(truediv, head[name], base[name]))
                found[name] = min(ratio, found.get(name, ratio))
        if not (doubtful := {name for name in doubtful if found.get(name, 0) > LIMIT}):
            break
    return {name: found.get(name) for name in names}


def judge(base_names, head_names, measure):
    """Return {gate: (passed, remark)}. A base from before the gates is held to all of them."""
    shared = head_names & base_names if base_names else head_names
    verdicts = dict.fromkeys(head_names - shared, (True, "new, so not compared"))
    verdicts |= dict.fromkeys(base_names - head_names, (False, "renamed or removed"))
    for name, ratio in (ratios(shared, measure) if shared else {}).items():
        if ratio is None:
            verdicts[name] = (False, "gave no timing")
        else:
            verdicts[name] = (ratio <= LIMIT, f"{ratio:.2f}× the base's time")
    return dict(sorted(verdicts.items())) or {"any gate": (False, "not found")}
