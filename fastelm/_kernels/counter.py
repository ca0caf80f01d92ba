"""A counter from which threads take their next piece of work."""

from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable

from fastelm._kernels.arrays import Array


def take_next(counter: Array) -> int:
    """Return counter[0] and add 1 to it, atomically once compiled. `counter` holds int64."""
    counter[0] += 1
    return int(counter[0] - 1)


def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.atomic_rmw("add", array.data, context.get_constant(types.int64, 1), "monotonic")


type_callable(take_next)(lambda context: lambda counter: types.int64)
lower_builtin(take_next, types.Array)(_lower)
