"""Hold each grid, and so their sum, monotone in the constrained features."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.chains import pool_chain, raise_chain


def hold_monotone(cuts: Array, signs: Array, sums: Array, values: Array) -> None:
    """`signs` are by binned column, and `values` is overwritten."""
    chains: dict[int, list[int]] = {}
    for level in np.argsort(cuts[:, 1], kind="stable").tolist():
        if signs[column := int(cuts[level, 0])]:
            chain = chains.setdefault(column, [0])
            chain.append(chain[-1] | 1 << (len(cuts) - 1 - level))
    if not chains:
        return
    flat, bits = values.reshape(len(values), -1), sum(chain[-1] for chain in chains.values())
    curvatures = np.ascontiguousarray(sums[:, :, 1]).reshape(flat.shape)
    ordered = [np.array(chain[:: int(signs[column])]) for column, chain in chains.items()]
    for own in ordered:
        pool_chain(own, bits - own.max(), curvatures, flat)
    for own in ordered if len(ordered) > 1 else ():
        raise_chain(own, flat)
