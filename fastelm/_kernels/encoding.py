"""Turn a table's values into features, by a list of steps."""

import math

import numpy as np

from fastelm._kernels.jit import Array, kernel

OPERATIONS = ("number", "blank", "cycle", "indicators", "level", "value")
_NUMBER, _BLANK, _CYCLE, _INDICATORS, _LEVEL, _VALUE = range(len(OPERATIONS))
_BLOCK = 256  # rows whose features stay in cache while every step is applied


@kernel
def encode(
    V: Array, steps: Array, constants: Array, tables: Array, folds: Array, out: Array
) -> None:
    """Fill `out`, (n_rows, n_features), from V, (n_columns, n_rows).

    A step is its operation, column, column to subtract or -1, width, first constant, number of
    keys, and place in `tables`. Its constants are a unit and a period, and then the operation's
    own. A row takes the line of `tables` that `folds` gives it.
    """
    for start in range(0, len(out), _BLOCK):
        feature = 0
        for step in range(len(steps)):
            operation, column, minus, width = (
                steps[step, 0],
                steps[step, 1],
                steps[step, 2],
                steps[step, 3],
            )
            first, n_keys, place = steps[step, 4] + 2, steps[step, 5], steps[step, 6]
            unit, period = constants[first - 2], constants[first - 1]
            for row in range(start, min(start + _BLOCK, len(out))):
                x = V[column, row] - (V[minus, row] if minus >= 0 else 0.0)
                if period:
                    x = np.floor(x / unit)
                    x -= period * np.floor(x / period)
                if operation == _NUMBER:
                    z, softness = (
                        (x - constants[first]) / constants[first + 1],
                        constants[first + 2],
                    )
                    out[row, feature] = (
                        0.0 if x != x else softness * math.asinh(z / softness) if softness else z
                    )
                elif operation == _BLANK:
                    out[row, feature] = x != x
                elif operation == _CYCLE:
                    angle = 2 * math.pi * x / period
                    out[row, feature] = 0.0 if x != x else math.sin(angle)
                    out[row, feature + 1] = 0.0 if x != x else math.cos(angle)
                elif operation == _INDICATORS:
                    for level in range(width):
                        out[row, feature + level] = (
                            x == level if x >= 0 else constants[first + level]
                        )
                else:
                    index = int(x) if operation == _LEVEL and x >= 0 else n_keys
                    if operation == _VALUE:
                        index, size = 0, n_keys
                        while size > 1:
                            index += size // 2 * (constants[first + index + size // 2] <= x)
                            size -= size // 2
                        index = index if constants[first + index] == x else n_keys
                    for offset in range(width):
                        out[row, feature + offset] = tables[
                            folds[row], place + index * width + offset
                        ]
            feature += width
