"""Turn a table's values into features, by a list of steps."""

import math

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.elementary import u64
from fastelm._kernels.jit import allocates, inline, kernel

LOOKUPS = ("level", "value", "bin", "terms")
OPERATIONS = ("number", "blank", "cycle", "indicators", "rank", "has", *LOOKUPS, "slope")
_NUMBER, _BLANK, _CYCLE, _INDICATORS, _RANK, _HAS, _LEVEL, _VALUE, _BIN, _TERMS, _SLOPE = range(11)
TERMS_A_VALUE = 4  # uint16, in the bits of a float64; under 32,752 they never spell NaN
PARTS = ("", "day of month", "days left in month")
_BLOCK = 128  # rows whose features stay in cache while every step is applied


@inline
def _wrap(x: Array, unit: float, period: float) -> None:
    for row in range(len(x)):
        count = np.floor(x[row] / unit)
        x[row] = count - period * np.floor(count / period)


@inline
def _day_of_month(day: float) -> float:
    """Years start on 1 March, within the calendar's cycle of 400, so leap days come last."""
    day += 719468
    day -= 146097 * np.floor(day / 146097)
    leaps = np.floor(day / 1460) - np.floor(day / 36524) + np.floor(day / 146096)
    year = np.floor((day - leaps) / 365)
    day -= 365 * year + np.floor(year / 4) - np.floor(year / 100)
    return float(day + 1 - np.floor((153 * np.floor((5 * day + 2) / 153) + 2) / 5))


@kernel
def to_part(x: Array, part: int) -> None:
    """Overwrite seconds since 1970 with one of the PARTS of their dates."""
    for row in range(len(x)):
        day = np.floor(x[row] / 86400)
        x[row] = _day_of_month(day)
        if part == 2:  # the month's "32nd" shows how long it is
            x[row] = 32 - x[row] - _day_of_month(day + 32 - x[row])


@inline
def _search(keys: Array, x: Array, is_exact: bool, places: Array) -> None:
    """Find each x among sorted keys, or the key below it; else give it the place after the last."""
    size = len(keys)
    for row in range(len(x)):
        places[row] = 0
    while size > 1:
        half = size // 2
        for row in range(len(x)):
            places[row] += half * (keys[np.uint64(places[row] + half)] <= x[row])
        size -= half
    for row in range(len(x)):
        found = keys[np.uint64(places[row])] if is_exact else x[row]
        places[row] = places[row] if found == x[row] else len(keys)


@kernel
def find_places(
    keys: Array, x: Array, unit: float, period: float, is_exact: bool, places: Array
) -> None:
    """Fill `places` as the operation "value" does, or else "bin", destroying x."""
    for start in range(0, len(x), _BLOCK):
        if period:
            _wrap(x[start : start + _BLOCK], unit, period)
        _search(keys, x[start : start + _BLOCK], is_exact, places[start : start + _BLOCK])


@inline
def _number(x: Array, center: float, scale: float, softness: float, out: Array) -> None:
    for row in range(len(x)):
        z = (x[row] - center) / scale
        if softness:  # asinh, but quicker; the root is left out where it would overflow
            size = abs(z / softness)
            size += math.sqrt(size * size + 1) if size < 1e100 else size
            z = math.copysign(softness * math.log(size), z)
        out[row, 0] = z if x[row] == x[row] else 0.0


@inline
def _add_terms(packed: Array, marked: Array, tables: Array, lines: Array, out: Array) -> None:
    """Add up the terms' rows in `tables`, or else flag the `marked` terms."""
    for row in range(len(packed)):
        bits = np.float64(packed[row]).view(np.uint64)
        while bits:
            term, bits = np.intp(bits & np.uint64(0xFFFF)), bits >> np.uint64(16)
            for offset in range(out.shape[1] if term else 0):
                if len(marked):
                    out[row, offset] = 1.0 if marked[offset] == term else out[row, offset]
                else:
                    out[row, offset] += tables[lines[row], term * out.shape[1] + offset]


@kernel
@allocates
def encode(
    V: Array,
    steps: Array,
    constants: Array,
    tables: Array,
    lines: Array,
    rows: tuple[int, int],
    out: Array,
) -> None:
    """Fill a range of `rows` of `out`, (n_rows, n_features), from V, (n_values, n_rows).

    A step is its operation, row of V, row to subtract or -1, width, first constant, number of
    keys, place in `tables`, and part of a date. Its constants are a unit and a period, and then
    the operation's own. Each row reads its own line of `tables`. A step on terms has first the
    number of rows of V that hold them.
    """
    space, places = np.empty(_BLOCK), np.empty(_BLOCK, np.int64)
    for start in range(rows[0], rows[1], _BLOCK):
        x, feature = space[: rows[1] - start], 0
        block = out[start : start + len(x)].reshape(-1)
        for place in range(len(block)):
            block[place] = 0.0
        for step in range(len(steps)):
            operation, column, minus, width = (
                steps[step, 0],
                steps[step, 1],
                steps[step, 2],
                steps[step, 3],
            )
            own, n_keys, part = (
                constants[steps[step, 4] + 2 :],
                steps[step, 5],
                out[start:, feature:],
            )
            if operation in (_HAS, _TERMS):
                sums, marked = part[: len(x), :width], own[1 : 1 + width * (operation == _HAS)]
                for row in range(len(x) if operation == _TERMS else 0):  # term 0 is the constant
                    for offset in range(width):
                        sums[row, offset] = tables[lines[start + row], steps[step, 6] + offset]
                for value in range(column, column + int(own[0])):
                    packed = V[value, start : start + len(x)]
                    _add_terms(packed, marked, tables[:, steps[step, 6] :], lines[start:], sums)
                feature += width
                continue
            if operation == _SLOPE:  # `minus` is the number, and a key has a constant and a slope
                for row in range(start, start + len(x)):
                    level, z = V[column, row], (V[minus, row] - own[0]) / own[1]
                    first = steps[step, 6] + (2 * int(level) if level >= 0 else n_keys - 1)
                    effect = tables[lines[row], first] + tables[lines[row], first + 1] * z
                    out[row, feature] = effect if z == z else 0.0
                feature += width
                continue
            unit, period = constants[steps[step, 4]], constants[steps[step, 4] + 1]
            cells, others = V[column, start:], V[minus, start:]
            for row in range(len(x)):
                x[row] = cells[row] - (others[row] if minus >= 0 else 0.0)
            if period:
                _wrap(x, unit, period)
            if steps[step, 7]:
                to_part(x, steps[step, 7])
            if operation == _NUMBER:
                _number(x, own[0], own[1], own[2], part)
            elif operation == _BLANK:
                for row in range(len(x)):
                    part[row, 0] = x[row] != x[row]
            elif operation == _CYCLE:
                for row in range(len(x)):
                    angle = 2 * math.pi * x[row] / period
                    part[row, 0] = math.sin(angle) if angle == angle else 0.0
                    part[row, 1] = math.cos(angle) if angle == angle else 0.0
            elif operation == _INDICATORS:
                for row in range(len(x)):
                    if not x[row] >= 0:
                        for level in range(width):
                            part[row, level] = own[level]
                    elif x[row] < width:
                        part[row, u64(np.intp(x[row]))] = 1
            elif operation == _RANK:
                for row in range(len(x)):
                    part[row, 0] = own[int(x[row])] if x[row] >= 0 else 0.0
            else:
                if operation != _LEVEL:
                    _search(own[:n_keys], x, operation == _VALUE, places)
                else:
                    for row in range(len(x)):
                        places[row] = int(x[row]) if x[row] >= 0 else n_keys
                for offset in range(width):
                    for row in range(len(x)):
                        entry = u64(steps[step, 6] + places[row] * width + offset)
                        part[row, offset] = tables[u64(lines[u64(start + row)]), entry]
            feature += width


@kernel
def add_by_key(keys: Array, targets: Array, fitted: Array, weights: Array, sums: Array) -> None:
    """Add each row's 1, weight, weighted targets and weighted fit to `sums`, (n_keys, 2 + 2n).

    Empty `weights` are all 1.
    """
    size = len(targets)
    for row in range(len(keys)):
        key, weight = np.uint64(keys[row]), weights[row] if len(weights) else 1.0
        sums[key, 0] += 1
        sums[key, 1] += weight
        for place in range(size):
            sums[key, 2 + place] += weight * targets[place, row]
            sums[key, 2 + size + place] += weight * fitted[place, row]


@kernel
def refit_by_key(keys: Array, trust: Array, means: Array, fitted: Array) -> None:
    """Overwrite each line of `fitted` with its trusted share, plus the means of the rows' keys."""
    for place in range(len(fitted)):
        for row in range(len(keys)):
            fitted[place, row] *= trust[place]
            fitted[place, row] += means[place, np.uint64(keys[row])]
