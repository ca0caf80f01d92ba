"""Compare the working tree's speed with a base revision's, and with the last release's.

The second keeps small losses from adding up. It exits with 1 on a regression.
"""

import argparse
import sys
from functools import partial

from tests.benchmarks.revisions import ROOT, GateError, gate_names, measure, unpack
from tests.benchmarks.verdict import judge

LAST_RELEASE = "2c6f7ed"


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("base", help="a git revision, such as main")
    revisions, has_passed = dict.fromkeys([parser.parse_args().base, LAST_RELEASE]), True
    for revision in revisions:
        try:
            base, base_names = unpack(revision)
            verdicts = judge(base_names, gate_names(ROOT), partial(measure, (base, ROOT)))
        except GateError as error:
            parser.exit(2, f"{error}\n")
        print(f"against {revision}")
        for name, (passed, remark) in verdicts.items():
            print(f"{'ok  ' if passed else 'FAIL'}  {name:<26}  {remark}")
            has_passed &= passed
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
