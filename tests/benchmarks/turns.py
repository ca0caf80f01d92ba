"""Two processes take turns on one core, so that whatever slows the machine slows both."""

import os
from contextlib import suppress

VARIABLE = "FASTELM_GATE_TURNS"


class Turns:
    """A byte passes back and forth through two pipes. Once the other has ended, nobody waits."""

    def __init__(self, pipes=None, has_turn=False):
        self._pipes, self._has_turn = pipes, has_turn

    @classmethod
    def from_environment(cls, environment):
        if VARIABLE not in environment:
            return cls()
        incoming, outgoing, has_turn = map(int, environment[VARIABLE].split())
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        return cls((incoming, outgoing), bool(has_turn))

    def wait(self):
        if self._pipes is None:
            return
        incoming, outgoing = self._pipes
        if self._has_turn:
            with suppress(BrokenPipeError):
                os.write(outgoing, b".")
        os.read(incoming, 1)
        self._has_turn = True
