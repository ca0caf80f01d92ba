"""Decide whether a column of text has units and words to learn from, and which."""

from collections import Counter
from collections.abc import Callable
from dataclasses import fields, replace

import numpy as np
from scipy.sparse import csr_array

from fastelm._inputs.identifiers import Evidence, is_identifier
from fastelm._kernels.arrays import Array
from fastelm._runtime import tuned
from fastelm._table.levels import UNKNOWN, LevelReader
from fastelm._table.means import halves_of
from fastelm._table.notations import probed
from fastelm._table.readers import NumberReader, Reader
from fastelm._table.recipes import INDICATORS
from fastelm._table.table import Storage, cell_of_rows
from fastelm._table.texts import TextReader, texts_of, unit_of, with_units
from fastelm._table.tokens import MOST_WORDS, Tokens, folded, words_as_written
from fastelm._table.votes import Votes, usual_marks
from fastelm._table.word_scores import term_matrix

_PROBED_CELLS, _MOST_UNITS, _FEWEST_AMOUNTS = 300, 3, 3
_MAIN_UNIT, _OTHER_UNIT = 0.3, 0.02  # of the rows
_SHARED_WORDS = 0.1  # of all the words, in text that is more than codes
_RARE_ROWS = 4
_SPARE_WORDS = 4  # that are read beyond the length of nearly every training cell


class Text:
    """A column's distinct cells, the last of which is the blank, and the rows that have each."""

    def __init__(self, name: str, raw: Array, form: Storage, values: Array) -> None:
        self.name, self._values = name, values
        self.rows, self.cells = cell_of_rows(raw, form)
        self.counts = np.bincount(self.rows, minlength=len(self.cells))

    def levels(self) -> Array:
        levels = np.full(len(self.cells), UNKNOWN)
        levels[self.rows] = np.nan_to_num(self._values, nan=UNKNOWN)
        return levels


def _is_wordy(probe: Tokens) -> bool:
    """Whether cells share real words, as codes and identifiers do not."""
    n_cells, size = probe.cells.max() + 1, len(probe.words)
    spread = np.bincount(np.unique(probe.cells * size + probe.kinds) % size, minlength=size)
    is_real = np.array([w[-1] > "9" and (len(w) > 2 or not w.isascii()) for w in probe.words])
    is_shared = is_real & (spread > 1) & (spread < 0.9 * n_cells)
    return bool(is_shared[probe.kinds].mean() >= _SHARED_WORDS)


def _units(probe: Tokens, counts: Array, is_wordy: bool) -> list[str]:
    """Without real words, a number has to open its cell, or it is part of a code."""
    numbers = with_units(probe)
    numbers = numbers if is_wordy else numbers[probe.positions[numbers] == 0]
    rows, values = Counter[str](), dict[str, set[int]]()
    for place in numbers.tolist():
        rows[unit := unit_of(probe.words[probe.kinds[place + 1]])] += counts[probe.cells[place]]
        values.setdefault(unit, set()).add(probe.kinds[place])
    varied = [unit for unit, _ in rows.most_common() if len(values[unit]) >= _FEWEST_AMOUNTS]
    if not varied or rows[varied[0]] < _MAIN_UNIT * counts.sum():
        return []
    return [unit for unit in varied[:_MOST_UNITS] if rows[unit] >= _OTHER_UNIT * counts.sum()]


def _mark(probe: Tokens, counts: Array) -> str:
    numbers, rows = with_units(probe), Counter[str]()
    for kind, cell in zip(probe.kinds[numbers].tolist(), probe.cells[numbers], strict=True):
        rows[probe.words[kind]] += counts[cell]
    if all(word.isdecimal() for word in rows):
        return "."
    votes = Votes.of(NumberReader(label=""), list(rows), np.array(list(rows.values())))
    marks = usual_marks(votes) if votes.is_in_doubt.any() else votes.notations
    return min(marks, key=lambda mark: (mark not in votes.leading(), mark != "."))


def _commonest(kinds: Array, cells: Array, counts: Array, most: int) -> Array:
    """Return the kinds that several rows have, the commonest first."""
    kinds, cells = np.divmod(np.unique(kinds * len(counts) + cells), len(counts))
    distinct, places = np.unique(kinds, return_inverse=True)
    rows = np.bincount(places, counts[cells])
    order = np.argsort(-rows, kind="stable")[:most]
    return np.asarray(distinct[order[rows[order] > 1]])


def _with_words(reader: TextReader, tokens: Tokens, text: Text, most: int) -> TextReader:
    # Many targets leave room for few terms, but each class needs words of its own.
    kinds = _commonest(
        tokens.kinds, tokens.cells, text.counts, max(most // 2, tuned.MOST_TERMS // 4)
    )
    n_pairs = min(most // 2, max(most - len(kinds), 0))
    terms, later = np.zeros(len(tokens.words), np.intp), tokens.followers
    terms[kinds] = np.arange(1, len(kinds) + 1)
    first, second = terms[tokens.kinds[later - 1]], terms[tokens.kinds[later]]
    keys, is_known = first * (len(kinds) + 1) + second, (first > 0) & (second > 0)
    pairs = _commonest(keys[is_known], tokens.cells[later][is_known], text.counts, n_pairs)
    return replace(
        reader,
        words=[tokens.words[kind] for kind in kinds.tolist()],
        pairs=np.sort(pairs).tolist(),
    )


def _foretell(terms: csr_array, text: Text, residuals: Array) -> bool:
    """Whether the terms' effects in each half of the rows agree with the other half.

    A rare cell counts once: what its own rows agree on is for its level to say, single ones too.
    """
    is_counted = text.counts[text.rows] > _RARE_ROWS
    is_counted[np.unique(text.rows, return_index=True)[1]] = True
    rows, residuals = text.rows[is_counted], residuals[:, is_counted]
    halves = halves_of(len(rows))
    keys, size = 2 * rows + halves, 2 * len(text.cells)
    sums = np.dstack([np.bincount(keys, own, size).reshape(-1, 2) for own in (None, *residuals)])
    by_term = (terms.T @ sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])
    effects = by_term[:, ::-1, 1:] / (by_term[:, ::-1, :1] + tuned.WORD_RIDGE)
    scores = (terms @ effects.reshape(len(effects), -1)).reshape(len(sums), 2, -1)
    chance = np.sqrt(2 * np.sum(scores**2 * sums[:, :, :1]))
    return bool(np.sum(scores * sums[:, :, 1:]) > tuned.WORDS_SIGNIFICANT * chance)


def _without_single_rows(reader: TextReader, levels: Array, text: Text) -> TextReader:
    """Their words stand in for them, and a model is not to hold what only one row says."""
    counts = np.bincount(levels[levels >= 0], text.counts[levels >= 0], len(reader.levels))
    fewer = replace(reader, levels=reader.levels[: int((counts > 1).sum())])
    written = zip(text.cells, levels.tolist(), strict=True)
    kept = {cell for cell, level in written if 0 <= level < len(fewer.levels)}
    return replace(fewer, spellings=[cell for cell in reader.spellings if cell in kept])


def _may_have_words(base: Reader) -> bool:
    """Indicators say all that there is to say of a few common levels."""
    return not isinstance(base, LevelReader) or len(base.levels) > INDICATORS or base.novelty > 0


def may_have_text(base: Reader, form: Storage) -> bool:
    return _may_have_words(base) or any(map(str.isdigit, "".join(map(str, form.levels))))


def with_text(
    base: Reader, text: Text, residuals: Callable[[], Array], evidence: Evidence
) -> tuple[TextReader, Array] | None:
    """Return a reader that also gives amounts or words, and all its values for each cell.

    The `residuals` have a variance of 1.
    """
    part = probed(len(text.cells), _PROBED_CELLS)
    if not len((probe := Tokens.of(texts_of(text.cells[part]))).words):
        return None
    is_wordy = _is_wordy(probe)
    units, has_words = (
        _units(probe, text.counts[part], is_wordy),
        is_wordy and _may_have_words(base),
    )
    if isinstance(base, LevelReader):
        own = {field.name: getattr(base, field.name) for field in fields(base)}
    else:
        own = {"label": base.label, "note": "free text", "levels": [], "novelty": 1.0}
    if not (units or has_words):
        return None
    texts, levels = texts_of(text.cells), text.levels()
    tokens = probe if part.step == 1 else Tokens.of(texts)
    usual = np.quantile(np.bincount(tokens.cells, minlength=len(texts))[text.rows], 0.99)
    reader = TextReader(**own, n_words=min(int(usual) + _SPARE_WORDS, MOST_WORDS))
    tokens = tokens.first(reader.n_words)
    if units:
        reader = replace(reader, units=units, mark=_mark(probe, text.counts[part]))
        amounts = reader.amounts(tokens, len(texts))[:, text.rows]
        units = [
            unit
            for unit, values in zip(units, amounts, strict=True)
            if (values == values).any() and not is_identifier(text.name, values, evidence)
        ]
        note = f"{reader.note}; amounts in {', '.join(units)}" if units else reader.note
        reader = replace(reader, units=units, note=note)
    if has_words:
        most = min(tuned.MOST_TERMS, tuned.MOST_TERM_WEIGHTS // len(residuals()))
        worded = _with_words(reader, tokens, text, most)
        if worded.words and _foretell(
            term_matrix(worded.terms(tokens, levels), worded.n_terms), text, residuals()
        ):
            reader = _without_single_rows(worded, levels, text)
            reader = replace(reader, n_level_terms=min(len(reader.levels), most))
            levels = np.where(levels < len(reader.levels), levels, UNKNOWN)
    if not reader.n_more:
        return None
    written = words_as_written([cell for cell in texts if not cell.isascii()])
    known = (w for w in written if folded(w) in reader.word_terms or unit_of(folded(w)) in units)
    reader = replace(reader, word_spellings=sorted(w for w in known if not w.isascii()))
    return reader, np.vstack([levels, reader.more_from(tokens, levels)])
