"""Gram-Schmidt steps. A basis is C-ordered with one vector a row; its first entries are used."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import summing_kernel

_STRIP = 1024  # this many entries of every basis vector stay in cache between the two loops


@summing_kernel
def sweep(basis: Array, vector: Array, start: int, stop: int, remove: Array, dots: Array) -> None:
    """On entries [start, stop): vector -= remove @ basis, then dots += basis @ vector.

    Either of `remove` and `dots` may be empty. Doing both at once reads the basis from memory once.
    """
    for low in range(start, stop, _STRIP):
        high = min(low + _STRIP, stop)
        part = vector[low:high]
        fours = len(remove) - len(remove) % 4
        for j in range(0, fours, 4):
            a, b = basis[j, low:high], basis[j + 1, low:high]
            c, d = basis[j + 2, low:high], basis[j + 3, low:high]
            ka, kb, kc, kd = remove[j], remove[j + 1], remove[j + 2], remove[j + 3]
            for i in range(len(part)):
                part[i] -= ka * a[i] + kb * b[i] + kc * c[i] + kd * d[i]
        for j in range(fours, len(remove)):
            a, ka = basis[j, low:high], remove[j]
            for i in range(len(part)):
                part[i] -= ka * a[i]
        fours = len(dots) - len(dots) % 4
        for j in range(0, fours, 4):
            a, b = basis[j, low:high], basis[j + 1, low:high]
            c, d = basis[j + 2, low:high], basis[j + 3, low:high]
            ka = kb = kc = kd = 0.0
            for i in range(len(part)):
                ka += a[i] * part[i]
                kb += b[i] * part[i]
                kc += c[i] * part[i]
                kd += d[i] * part[i]
            dots[j] += ka
            dots[j + 1] += kb
            dots[j + 2] += kc
            dots[j + 3] += kd
        for j in range(fours, len(dots)):
            a, ka = basis[j, low:high], 0.0
            for i in range(len(part)):
                ka += a[i] * part[i]
            dots[j] += ka


@summing_kernel
def deflate(vector: Array, residuals: Array, leverage: Array, out: Array) -> None:
    """Take a new unit vector out of each row of `residuals`, and add its squares to `leverage`.

    Entries past len(leverage) belong to the ridge. For each output, the rows of `out` get: the
    coefficient removed, the sum of squares left, its part on the data, and the leave-one-out sum.
    """
    n_rows = len(leverage)
    for i in range(n_rows):
        leverage[i] += vector[i] * vector[i]
    for output in range(residuals.shape[0]):
        residual = residuals[output]
        coefficient = 0.0
        for i in range(len(vector)):
            coefficient += vector[i] * residual[i]
        for i in range(len(vector)):
            residual[i] -= coefficient * vector[i]
        on_data = left_out = on_ridge = 0.0
        for i in range(n_rows):
            square, free = residual[i] * residual[i], 1.0 - leverage[i]
            on_data += square
            left_out += square / (free * free) if free > 1e-10 else np.inf
        for i in range(n_rows, len(vector)):
            on_ridge += residual[i] * residual[i]
        out[0, output], out[1, output] = coefficient, on_data + on_ridge
        out[2, output], out[3, output] = on_data, left_out
