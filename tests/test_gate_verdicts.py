import json
import re
from pathlib import Path

import pytest

from tests.benchmarks.verdict import judge

DRIFT = [1.0, 1.6, 0.7, 3.0, 1.1]  # the machine's speed in each round


def timings(*attempts):
    """Stand in for the measurement: each attempt gives the slowdown of each gate."""
    remaining = list(attempts)

    def measure(names):
        slowdowns = remaining.pop(0)
        head = {n: [slowdowns[n] * t for t in DRIFT] for n in names if n in slowdowns}
        return dict.fromkeys(names, DRIFT), head

    return measure


def passed(base, head, *attempts):
    verdicts = judge(set(base), set(head), timings(*attempts))
    return {name: verdict[0] for name, verdict in verdicts.items()}


def test_a_lasting_slowdown_fails_and_a_passing_one_does_not():
    attempts = {"a": 1.0, "b": 1.3, "c": 1.3}, {"b": 1.3, "c": 1.0}, {"b": 1.2}
    assert passed("abc", "abc", *attempts) == {"a": True, "b": False, "c": True}


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ("ab", "ac", {"a": True, "b": False, "c": True}),  # renamed
        ("ab", "ab", {"a": True, "b": False}),  # skipped
        ("", "ab", {"a": True, "b": False}),
        ("a", "", {"a": False}),
        ("", "", {"any gate": False}),
    ],
)
def test_a_missing_gate_fails(base, head, expected):
    assert passed(base, head, {"a": 1.0}) == expected


def test_the_dashboards_threshold_reaches_the_timings_alone():
    settings = json.loads((Path(__file__).parents[1] / "asv_bench/asv.conf.json").read_text())
    (pattern,) = settings["regressions_thresholds"]
    assert re.match(pattern, "solvers.LeastSquares.time_call")  # asv matches from the start
    assert not re.match(pattern, "quality.HeldOut.track_error")
