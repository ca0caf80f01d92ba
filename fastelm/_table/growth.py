"""Let an encoder learn further levels, without changing the features of the rows it has made."""

from dataclasses import replace

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._table.categories import LevelReader
from fastelm._table.encoder import Encoder
from fastelm._table.recipes import Recipe

_LATE = " late level"  # ends the name of the feature that numbers them from 1


def _is_late(recipe: Recipe) -> bool:
    return recipe.operation == "rank" and recipe.names[0].endswith(_LATE)


def n_late_levels(encoder: Encoder) -> int:
    return int(sum(recipe.constants[-1] for recipe in encoder._recipes if _is_late(recipe)))


def with_late_levels(
    encoder: Encoder, column: int, levels: list[str]
) -> tuple[Encoder, int, Array]:
    """Return the encoder, the feature that numbers the column's late levels, and these numbers.

    That feature follows all earlier ones. The column's other features are as for a rare level.
    """
    readers, recipes, tables = list(encoder._readers), list(encoder._recipes), []
    reader, steps = readers[column], encoder._program[0]
    assert isinstance(reader, LevelReader)
    readers[column] = replace(reader, levels=[*reader.levels, *levels])
    for recipe, (*_, width, _, n_keys, first, _) in zip(recipes, steps, strict=True):
        places = np.arange(n_keys + 1)
        if recipe.operation == "level" and recipe.column == column:
            places = np.minimum(np.arange(n_keys + 1 + len(levels)), n_keys)
        if recipe.operation == "slope" and recipe.column == column:
            places = np.append(places, np.tile(places[-2:], len(levels)))
        tables.append(
            encoder.tables[:, (first + width * places[:, None] + np.arange(width)).ravel()]
        )
    if not any(_is_late(recipe) and recipe.column == column for recipe in recipes):
        name = encoder.names[column] if encoder.names else f"x{column}"
        recipes.append(Recipe("rank", column, [name + _LATE], [0.0] * len(reader.levels)))
    for place, recipe in enumerate(recipes):
        if recipe.operation == "rank" and recipe.column == column:
            more = np.zeros(len(levels))
            if _is_late(recipe):
                numbers = more = max(recipe.constants, default=0) + np.arange(1.0, len(levels) + 1)
                feature = sum(len(earlier.names) for earlier in recipes[:place])
            recipes[place] = recipe._replace(constants=[*recipe.constants, *more.tolist()])
    grown = Encoder._of(encoder.names, readers, recipes, frozen_copy(np.hstack(tables)))
    return grown, feature, numbers
