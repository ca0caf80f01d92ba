"""Add a change of low rank to the inputs of some nodes."""

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel


@kernel
def shift_inputs(inputs: Array, nodes: Array, weights: Array, changes: Array, out: Array) -> None:
    """Set out[j, v] to inputs[nodes[j]] + weights[j] @ changes[:, v].

    `changes` is (n_features, n_variants, n_rows), and `out` (len(nodes), n_variants, n_rows).
    """
    for place in range(len(nodes)):
        before = inputs[nodes[place]]
        for variant in range(out.shape[1]):
            values, change, weight = out[place, variant], changes[0, variant], weights[place, 0]
            for row in range(len(before)):
                values[row] = before[row] + weight * change[row]
            for feature in range(1, len(changes)):
                change, weight = changes[feature, variant], weights[place, feature]
                for row in range(len(before) if weight else 0):
                    values[row] += weight * change[row]
