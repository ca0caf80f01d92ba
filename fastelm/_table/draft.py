"""An encoder before its tables are filled."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._kernels.encoding import PARTS, find_places, to_part
from fastelm._runtime import tuned
from fastelm._runtime.balance import on_demand
from fastelm._table.encoder import Encoder
from fastelm._table.level_slopes import LevelRows, screened, slope_table, telling_pairs
from fastelm._table.level_spreads import spread_table
from fastelm._table.means import Effects, KeySums, Targets, is_jagged, mean_table
from fastelm._table.measures import MeasureReader
from fastelm._table.recipes import INDICATORS, Recipe
from fastelm._table.strays import Strays, settled
from fastelm._table.table import Columns, Table, matrix_of
from fastelm._table.texts import TextReader
from fastelm._table.word_scores import Rows, word_scores


def _places(recipe: Recipe, values: Columns, n_keys: int) -> Array:
    """Return each row's key. The one after the last is for new levels."""
    x = values[recipe.column]
    if recipe.operation == "level":
        return np.where(x >= 0, x, n_keys).astype(np.intp)
    keys, places, x = np.array(recipe.constants, np.float64), np.empty(len(x), np.intp), x.copy()
    if recipe.part:
        to_part(x, PARTS.index(recipe.part))
    find_places(keys, x, recipe.unit, recipe.period, recipe.operation == "value", places)
    return places


def tamed(encoder: Encoder, values: Columns, rows: slice) -> Array:
    features = encoder._features(matrix_of(values, rows))
    return np.asarray(np.clip(features, -tuned.PLAIN_REACH, tuned.PLAIN_REACH))


def _lend_to_neighbours(table: Array, counts: Array, reader: Any) -> None:
    """In an order, a level without rows gets the means of the nearest that has some."""
    places = np.array([reader.places[level] for level in reader.order], np.intp)
    if len(known := np.flatnonzero(counts[:, places].any(axis=0))):
        nearest = np.interp(np.arange(len(places)), known, np.arange(len(known))).round()
        table[:, places] = table[:, places[known[nearest.astype(np.intp)]]]


class Rules(NamedTuple):
    """The user's constraints, by column."""

    signs: Array | None = None
    blocks: Array | None = None

    def may_join(self, first: int, second: int) -> bool:
        """Whether one feature may be made of both columns."""
        return self.blocks is None or bool((self.blocks[:, first] & self.blocks[:, second]).any())


class Draft(NamedTuple):
    """An encoder whose tables are still empty, and what its target means are to be of.

    That is what the features without a table leave of the targets in a linear fit, and then the
    tables with fewer keys. So where a level is new, the model still has those to go by.
    """

    encoder: Encoder
    targets: Targets
    plain: Encoder | None  # which makes those features
    slopes: Array
    effects: dict[int, Effects]  # by the place of their recipe, from the fewest keys to the most
    tables: dict[int, Array]  # those of words and slopes, by the same

    def _plain_fit(self, values: Columns) -> Array:
        fitted = np.zeros((len(self.targets.names), len(values[0])))
        if self.plain:
            for start in range(0, len(values[0]), tuned.PLAIN_ROWS):
                rows = slice(start, start + tuned.PLAIN_ROWS)
                features = tamed(self.plain, values, rows)
                fitted[:, rows] = (features @ self.slopes[:-1] + self.slopes[-1]).T
        return fitted

    def _keyed(self, values: Columns, places: Sequence[int]) -> Iterator[tuple[int, Array, int]]:
        for place in places:
            n_keys = self.encoder._n_keys(recipe := self.encoder._recipes[place])
            yield place, _places(recipe, values, n_keys), n_keys + 1

    def sums(
        self, values: Columns, Y: Array, weights: Array | None, folds: Array, n_folds: int
    ) -> Array:
        """Return the rows, weight and weighted targets of each key, by fold."""
        targets, fitted = self.targets.of(Y), self._plain_fit(values)
        parts = [np.zeros((2 + len(targets), n_folds, 0))]
        for place, keys, size in self._keyed(values, list(self.effects)):
            sums = KeySums.of(keys, size, folds, n_folds, targets, fitted, weights)
            parts.append(sums.left_by(self.effects[place].trust))
            self.effects[place].refit(fitted, keys)
        return np.concatenate(parts, axis=2)

    def with_words(
        self,
        values: Columns,
        Y: Array,
        weights: Array,
        folds: Array,
        folding: bool,
        sources: Array,
        n_threads: int,
    ) -> "Draft":
        """Words are weighed on these rows alone, since a ridge is no sum over keys."""
        encoder, readers, tables = self.encoder, list(self.encoder._readers), {}
        if not any(reader.has_words for reader in readers):
            return self
        informs = np.column_stack([np.ones(len(sources)), sources])
        rows = Rows(folds, self.targets.of(Y), weights / weights.mean(), folds, informs)
        places = [p for p, recipe in enumerate(encoder._recipes) if recipe.operation == "terms"]

        def weigh(place: int) -> None:
            column, own = (recipe := encoder._recipes[place]).column, encoder._rows[recipe.column]
            reader = readers[column]
            assert isinstance(reader, TextReader)
            packed = matrix_of(values[own[recipe.row] : own[-1] + 1])
            tables[place], readers[column] = word_scores(reader, packed, rows, not folding)

        on_demand(weigh, places, n_threads)
        encoder = Encoder._of(encoder.names, readers, encoder._recipes, encoder.tables)
        return self._replace(encoder=encoder, tables=self.tables | tables)

    def sloped_numbers(self, signs: Array | None) -> list[Recipe]:
        """Return the free numbers that the plain fit weighs most. `signs` are by column."""
        if not self.plain:
            return []
        recipes = [recipe for recipe in self.plain._recipes for _ in recipe.names]
        strengths = np.abs(self.slopes[:-1]).sum(axis=1)
        ranked = (recipes[place] for place in np.argsort(-strengths, kind="stable"))
        return [
            recipe
            for recipe in ranked
            if (recipe.operation, recipe.part, recipe.minus, recipe.row) == ("number", "", -1, 0)
            and (signs is None or not signs[recipe.column])
        ][: tuned.SLOPED_NUMBERS]

    def with_slopes(
        self,
        levels: dict[int, LevelRows],
        numbers: list[Recipe],
        values: Columns,
        residuals: Array,
        folds: Array,
        sources: Array,
        rules: Rules,
    ) -> "Draft":
        """`levels` are by column. Slopes are of these rows alone, as words are."""
        encoder, (centers, scales, _) = self.encoder, np.transpose([r.constants for r in numbers])

        def scaled(rows: slice) -> Array:
            Z = (np.array([values[r.column][rows] for r in numbers]) - centers[:, None]) / scales[
                :, None
            ]
            return np.where(Z == Z, np.clip(Z, -tuned.PLAIN_REACH, tuned.PLAIN_REACH), 0)

        found = [
            (pair, column)
            for column, level in levels.items()
            for rows in [screened(level)]
            for pair in telling_pairs(level.take(rows), scaled(rows), residuals[:, rows])
            if rules.may_join(column, numbers[pair.number].column)
        ]
        recipes, tables, left = list(encoder._recipes), {}, residuals.copy()
        for pair, column in sorted(found, reverse=True)[: tuned.MOST_SLOPES]:
            level, number, z = (
                levels[column],
                numbers[pair.number],
                scaled(slice(None))[pair.number],
            )
            table = slope_table(level, z, left[pair.target], pair.smoothing, folds, sources)
            constants, slopes = table[0, level.keys].T
            left[pair.target] -= constants + slopes * z
            category = encoder.names[column] if encoder.names else f"x{column}"
            name = f"{category} slope by {number.names[0]}" + f" {pair.target}" * (len(left) > 1)
            tables[len(recipes)] = table
            recipes.append(Recipe("slope", column, [name], number.constants[:2], number.column))
        encoder = Encoder._of(encoder.names, encoder._readers, recipes, encoder.tables)
        return self._replace(encoder=encoder, tables=tables)

    def with_spreads(
        self,
        levels: dict[int, LevelRows],
        sizes: Array,
        folds: Array,
        sources: Array,
        is_free: bool,
    ) -> "Draft":
        """Indicators tell few levels apart already."""
        encoder, recipes, tables = self.encoder, list(self.encoder._recipes), dict(self.tables)
        for column, level in levels.items():
            if level.size > INDICATORS + 1 and (
                (table := spread_table(level, sizes, folds, sources, is_free)) is not None
            ):
                name = encoder.names[column] if encoder.names else f"x{column}"
                tables[len(recipes)] = table
                recipes.append(Recipe("level", column, [f"{name} spread"]))
        encoder = Encoder._of(encoder.names, encoder._readers, recipes, encoder.tables)
        return self._replace(encoder=encoder, tables=tables)

    def strays(self, table: Table, values: Columns) -> list[Strays]:
        columns = zip(self.encoder._readers, table.values, table.forms, values, strict=False)
        return [
            Strays.of(*own) if isinstance(own[0], MeasureReader) else Strays() for own in columns
        ]

    def finished(
        self, sums: Array, folding: bool, sources: Array, strays: Sequence[Strays], for_grids: bool
    ) -> Encoder:
        """`folding` says whether the folds are those of the user's groups or order."""
        ends = np.cumsum([effects.means.shape[1] for effects in self.effects.values()], dtype=int)
        parts = dict(zip(self.effects, np.split(sums, ends, axis=2), strict=False))
        recipes, tables, told_apart = [], [np.empty((len(sources) + 1, 0))], set()
        for place, recipe in enumerate(self.encoder._recipes):
            if (part := parts.get(place)) is not None:
                if recipe.operation != "level" and not is_jagged(part.sum(axis=1)[:, :-1]):
                    continue
                table, is_kept = mean_table(
                    part, sources, self.effects[place].smoothing, not folding
                )
                if recipe.operation == "level":
                    _lend_to_neighbours(table, part[0], self.encoder._readers[recipe.column])
                # Words weigh their level too. A mean beside them would mislead on a new level.
                is_kept[:-1] &= not self.encoder._readers[recipe.column].has_words
                if not len(kept := np.flatnonzero(is_kept[: len(recipe.names)])):
                    continue
                n_seen = np.count_nonzero(part[0].sum(axis=0)[:-1])
                if for_grids and is_kept[0] and n_seen > INDICATORS:
                    told_apart.add(recipe.column)
                recipe = recipe._replace(names=[recipe.names[name] for name in kept])
                tables.append(table[:, :, kept].reshape(len(table), -1))
            elif place in self.tables:
                tables.append(self.tables[place].reshape(len(sources) + 1, -1))
            recipes.append(recipe)
        # Grids cut between the means of any levels, so indicators of the commonest add nothing.
        recipes = [r for r in recipes if r.operation != "indicators" or r.column not in told_apart]
        readers = list(map(settled, self.encoder._readers, strays))
        return Encoder._of(self.encoder.names, readers, recipes, frozen_copy(np.hstack(tables)))
