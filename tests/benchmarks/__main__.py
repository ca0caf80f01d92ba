"""Compare the working tree's speed with a base revision's. Exits with 1 on a regression."""

import argparse
import sys
from functools import partial

from tests.benchmarks.revisions import ROOT, GateError, gate_names, measure, unpack
from tests.benchmarks.verdict import judge


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("base", help="a git revision, such as main")
    try:
        base, base_names = unpack(parser.parse_args().base)
        verdicts = judge(base_names, gate_names(ROOT), partial(measure, (base, ROOT)))
    except GateError as error:
        parser.exit(2, f"{error}\n")
    for name, (passed, remark) in verdicts.items():
        print(f"{'ok  ' if passed else 'FAIL'}  {name:<24}  {remark}")
    return 0 if all(passed for passed, _ in verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
