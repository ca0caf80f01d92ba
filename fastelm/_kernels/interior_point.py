"""The vector work of one interior-point step for quantile regression.

`state` is (4, n_rows): the dual variable a in (0, 1), its slack s = 1 - a, and the positive and
negative parts u, v of the residual r. At the optimum s·u = a·v = 0. `moves` is (3, n_rows): the
steps of a, u and v.
"""

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel, summing_kernel


@summing_kernel
def assess(
    r: Array, state: Array, quantile: float, caps: Array, d: Array
) -> tuple[float, float, float, float]:
    """Fill `d` with the Newton weights. Return the loss, that with each row's term capped, the
    duality gap, and the sum of the products s·u and a·v."""
    loss = capped = gap = products = 0.0
    for i in range(len(r)):
        a, s, u, v = state[0, i], state[1, i], state[2, i], state[3, i]
        term = r[i] * (quantile if r[i] > 0 else quantile - 1.0)
        loss += term
        capped += term if term < caps[i] else caps[i]
        gap += r[i] * (s if r[i] > 0 else -a)
        products += s * u + a * v
        d[i] = a * s / (u * a + v * s)
    return loss, capped, gap, products


@kernel
def scale_columns(design: Array, roots: Array, start: int, out: Array) -> None:
    """Set out[:size, :width] = design[:, start:start + width] · roots, of length width."""
    for row in range(design.shape[0]):
        source = design[row, start:]
        for i in range(len(roots)):
            out[row, i] = source[i] * roots[i]


@kernel
def right_side(
    r: Array, state: Array, d: Array, moves: Array, mu: float, quantile: float, out: Array
) -> None:
    """Fill `out` for products that aim at `mu`, less the second-order terms of the last `moves`."""
    for i in range(len(r)):
        a, s = state[0, i], state[1, i]
        aim_u, aim_v = mu + moves[0, i] * moves[1, i], mu - moves[0, i] * moves[2, i]
        out[i] = d[i] * (r[i] - aim_u / s + aim_v / a) + (quantile - s)


@kernel
def find_moves(change: Array, r: Array, state: Array, d: Array, mu: float, moves: Array) -> None:
    """Overwrite `moves`, given the step's change in the fitted values."""
    for i in range(len(r)):
        a, s, u, v = state[0, i], state[1, i], state[2, i], state[3, i]
        aim_u, aim_v = mu + moves[0, i] * moves[1, i], mu - moves[0, i] * moves[2, i]
        over_a, over_s = 1.0 / a, 1.0 / s
        move = d[i] * (r[i] - aim_u * over_s + aim_v * over_a - change[i])
        moves[0, i] = move
        moves[1, i] = (aim_u + u * move) * over_s - u
        moves[2, i] = (aim_v - v * move) * over_a - v


@kernel
def longest_steps(state: Array, moves: Array) -> tuple[float, float]:
    """Return the steps, 2 at most, at which (u, v) and (a, s) reach their boundaries."""
    primal = dual = 2.0
    for i in range(state.shape[1]):
        if state[2, i] + primal * moves[1, i] < 0:
            primal = -state[2, i] / moves[1, i]
        if state[3, i] + primal * moves[2, i] < 0:
            primal = -state[3, i] / moves[2, i]
        if state[0, i] + dual * moves[0, i] < 0:
            dual = -state[0, i] / moves[0, i]
        if state[1, i] - dual * moves[0, i] < 0:
            dual = state[1, i] / moves[0, i]
    return primal, dual


@summing_kernel
def take_step(state: Array, moves: Array, primal: float, dual: float, out: Array) -> float:
    """Fill `out` with the state after the step, and return its sum of products."""
    products = 0.0
    for i in range(state.shape[1]):
        a, s = state[0, i] + dual * moves[0, i], state[1, i] - dual * moves[0, i]
        u, v = state[2, i] + primal * moves[1, i], state[3, i] + primal * moves[2, i]
        out[0, i], out[1, i], out[2, i], out[3, i] = a, s, u, v
        products += s * u + a * v
    return products
