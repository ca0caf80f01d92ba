"""Decide whether a column of text has units and words to learn from, and which."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields, replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from fastelm._inputs.contrasts import follows, jumps
from fastelm._inputs.identifiers import Evidence, is_identifier
from fastelm._kernels.arrays import Array
from fastelm._runtime import tuned
from fastelm._runtime.messages import muted
from fastelm._table.categories import UNKNOWN, LevelReader
from fastelm._table.cells import numbered, probed
from fastelm._table.means import halves_of
from fastelm._table.measures import MOSTLY, Votes
from fastelm._table.numbers import NumberReader, are_listed_codes, usual_marks
from fastelm._table.readers import Reader
from fastelm._table.recipes import INDICATORS
from fastelm._table.table import Storage, cell_of_rows
from fastelm._table.texts import (
    ANY,
    TextReader,
    amount_titles,
    is_number,
    neighbours,
    number_pattern,
    texts_of,
    unit_of,
)
from fastelm._table.tokens import MOST_WORDS, PART, WITH_AMOUNTS, WITHOUT_AMOUNTS, Tokens, parts_of
from fastelm._table.word_scores import term_matrix

_PROBED_CELLS, _MOST_UNITS, _FEWEST_AMOUNTS = 300, 3, 3
_MAIN_UNIT, _OTHER_UNIT = 0.3, 0.02  # of the rows
_SHARED_WORDS = 0.1  # of all the words, in text that is more than codes
_NEARLY_ALL = 0.9  # of the cells
_CODE = re.compile(r".*\d.*|[a-z]{1,2}|[#@]")
_LISTED = re.compile(r"\w ?[ ,;|] ?\w")
_WORDS_A_PART = 4  # so that no part spells out the word of one row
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


def _usual_kinds(tokens: Tokens) -> Array:
    """Whether each word is in every cell that has any, equally often. It then says nothing."""
    counts, is_first = np.bincount(tokens.kinds, minlength=len(tokens.words)), tokens.positions == 0
    is_usual, n_cells = np.zeros(len(counts), bool), np.count_nonzero(is_first)
    for kind in np.flatnonzero((counts % n_cells == 0) & (counts > 0)).tolist():
        own = np.bincount(tokens.cells[tokens.kinds == kind], minlength=tokens.cells[-1] + 1)
        is_usual[kind] = np.ptp(own[tokens.cells[is_first]]) == 0
    return is_usual


def _is_wordy(probe: Tokens, texts: list[str]) -> tuple[bool, bool]:
    """Whether cells share words, symbols or listed codes; and whether they might share parts."""
    is_varied, size = ~_usual_kinds(probe)[probe.kinds], len(probe.words)
    cells, kinds = probe.cells[is_varied], probe.kinds[is_varied]
    if not len(kinds):
        return False, False
    spread = np.bincount(np.unique(cells * size + kinds) % size, minlength=size)
    is_code = np.array([bool(_CODE.fullmatch(word)) for word in probe.words])
    is_long = np.array([len(word) > PART for word in probe.words])
    is_shared = (spread > 1) & (spread < _NEARLY_ALL * len(texts))
    is_telling = ~is_code & is_shared
    if sum(map(bool, map(_LISTED.search, texts))) > _SHARED_WORDS * len(texts):
        places = np.unique(probe.positions * size + probe.kinds) % size
        is_telling |= is_shared & (
            np.bincount(places, minlength=size) > 1
        )  # as in no serial number
    shares = is_telling[kinds].mean(), (is_long & ~is_code)[kinds].mean()
    return bool(shares[0] >= _SHARED_WORDS), bool(shares[1] >= _SHARED_WORDS)


def _common(marks: list[str], probe: Tokens, places: Array, counts: Array) -> list[str]:
    """Return those of the numbers' units or labels that many rows have, with several values."""
    rows, values, cells = Counter[str](), dict[str, set[int]](), dict[str, list[int]]()
    for mark, cell, kind in zip(marks, probe.cells[places], probe.kinds[places], strict=True):
        rows[mark] += counts[cell]
        values.setdefault(mark, set()).add(kind)
        cells.setdefault(mark, []).append(cell)
    varied = [mark for mark, _ in rows.most_common() if len(values[mark]) >= _FEWEST_AMOUNTS]
    varied = [mark for mark in varied if len(cells[mark]) < 2 * len(set(cells[mark]))]  # no lists
    if not varied or rows[varied[0]] < _MAIN_UNIT * counts.sum():
        return []
    return [mark for mark in varied[:_MOST_UNITS] if rows[mark] >= _OTHER_UNIT * counts.sum()]


def _with_amounts(reader: TextReader, probe: Tokens, counts: Array, is_wordy: bool) -> TextReader:
    """Without real words, a number has to open its cell's own part, or it belongs to a code."""
    (places, before, after), words = neighbours(probe), np.array([*probe.words, ""], object)
    n_varied = np.cumsum(~_usual_kinds(probe)[probe.kinds])
    starts = np.append(0, n_varied)[places - probe.positions[places]]
    is_free = is_wordy | (n_varied[places] - starts == 1)
    units = np.array(list(map(unit_of, words[after])), object)
    is_own = is_free & (after >= 0)
    found = _common(units[is_own].tolist(), probe, places[is_own], counts)
    is_used = is_own & np.isin(units, found)
    is_left = is_free & ~is_used
    is_own = is_left & (before >= 0)
    labels = _common(words[before[is_own]].tolist(), probe, places[is_own], counts)
    cells = probe.cells[places]
    is_alone = is_left & (np.bincount(cells)[cells] == 1)  # a list has no amount
    if not labels and is_wordy and 2 * is_alone.sum() > is_left.sum():
        labels = _common([ANY] * is_alone.sum(), probe, places[is_alone], counts)
    is_used |= is_left & bool(labels)
    mark = _mark(numbers := words[probe.kinds[places[is_used]]], counts[cells[is_used]])
    n_valid = sum(map(bool, map(number_pattern(mark).fullmatch, numbers)))
    if not found and (n_valid < MOSTLY * len(numbers) or are_listed_codes(numbers)):
        return reader
    return replace(reader, units=found, labels=labels, mark=mark)


def _mark(numbers: Array, counts: Array) -> str:
    rows = Counter[str]()
    for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
        rows[number] += count
    if all(word.isdecimal() for word in rows):
        return "."
    votes = Votes.of(NumberReader(label=""), list(rows), np.array(list(rows.values())))
    marks = usual_marks(votes) if votes.is_in_doubt.any() else votes.notations
    return min(marks, key=lambda mark: (mark not in votes.leading(), mark != "."))


def _with_true_amounts(
    reader: TextReader, tokens: Tokens, text: Text, evidence: Evidence
) -> TextReader:
    """A whole number after a word is often a code or a serial number, so y has to follow it."""
    amounts = list(reader.amounts(tokens, len(text.cells))[:, text.rows])

    def is_amount(values: Array, has_unit: bool) -> bool:
        is_known, name = values == values, text.name if has_unit else "id"
        with nullcontext() if has_unit else muted():
            if not is_known.any() or is_identifier(name, values, evidence):
                return False
        is_plain = has_unit or bool((values[is_known] % 1).any())
        if is_plain:
            return True
        # Codes differ in y too, but their means lie in no order.
        Y, values = evidence.Y[is_known], values[is_known]
        return follows(Y, values) and not jumps(Y, values)

    units = [unit for unit in reader.units if is_amount(amounts.pop(0), True)]
    labels = [label for label in reader.labels if is_amount(amounts.pop(0), False)]
    reader = replace(reader, units=units, labels=labels)
    titles = [f"in {', '.join(units)}"] * bool(units) + amount_titles(reader)[len(units) :]
    return replace(reader, note=f"{reader.note}; amounts {', '.join(titles)}") if titles else reader


def _commonest(kinds: Array, cells: Array, counts: Array, most: int) -> tuple[Array, Array]:
    """Return the kinds that several rows have, the commonest first, and their rows."""
    keys = np.sort(kinds * len(counts) + cells)
    kinds, cells = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(counts))
    is_first = np.diff(kinds, prepend=-1) > 0
    rows = np.bincount(np.cumsum(is_first) - 1, counts[cells])
    order = np.flatnonzero(rows > 1)
    order = order[np.argsort(-rows[order], kind="stable")[:most]]
    return kinds[is_first][order], rows[order]


def _with_words(reader: TextReader, tokens: Tokens, text: Text, most: int) -> TextReader:
    is_varied = ~_usual_kinds(tokens)[tokens.kinds]
    # Many targets leave room for few terms, but each class needs words of its own.
    room = max(most // 2, tuned.MOST_TERMS // 4)
    kinds, rows = _commonest(tokens.kinds[is_varied], tokens.cells[is_varied], text.counts, room)
    n_pairs = min(most // 2, max(most - len(kinds), 0))
    terms, later = np.zeros(len(tokens.words), np.intp), tokens.followers
    terms[kinds] = np.arange(1, len(kinds) + 1)
    first, second = terms[tokens.kinds[later - 1]], terms[tokens.kinds[later]]
    keys, is_known = first * (len(kinds) + 1) + second, (first > 0) & (second > 0)
    pairs, _ = _commonest(keys[is_known], tokens.cells[later][is_known], text.counts, n_pairs)
    return replace(
        reader,
        words=[tokens.words[kind] for kind in kinds.tolist()],
        pairs=np.sort(pairs).tolist(),
        n_whole=int(np.count_nonzero(rows >= tuned.WHOLE_WORD_ROWS)),
    )


def _agreement(terms: csr_array, rows: Array, residuals: Array) -> tuple[float, float]:
    """Return how far the terms' effects in each half of the rows agree with the other half.

    That is in standard errors, and as the share of the residuals' squares that they foretell.
    """
    keys, size = 2 * rows + halves_of(len(rows)), 2 * terms.shape[0]
    sums = np.dstack([np.bincount(keys, own, size).reshape(-1, 2) for own in (None, *residuals)])
    by_term = (terms.T @ sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])
    effects = by_term[:, ::-1, 1:] / (by_term[:, ::-1, :1] + tuned.WORD_RIDGE)
    scores = (terms @ effects.reshape(len(effects), -1)).reshape(len(sums), 2, -1)
    squares, products = np.sum(scores**2 * sums[:, :, :1]) + 1e-300, np.sum(scores * sums[:, :, 1:])
    return products / np.sqrt(2 * squares), products**2 / squares / (np.sum(residuals**2) + 1e-300)


def _foretell(terms: csr_array, text: Text, residuals: Array) -> bool:
    """A rare cell counts once: what its own rows agree on is for its level to say."""
    is_counted = text.counts[text.rows] > _RARE_ROWS
    firsts = np.zeros(len(text.cells), np.intp)
    firsts[text.rows[::-1]] = np.arange(len(text.rows))[::-1]
    is_counted[firsts[text.counts > 0]] = True
    sureness, _ = _agreement(terms, text.rows[is_counted], residuals[:, is_counted])
    return sureness > tuned.WORDS_SIGNIFICANT


def _with_parts(
    reader: TextReader, tokens: Tokens, text: Text, residuals: Array, most: int
) -> TextReader:
    """Add the parts that several rare words share, if those of some words foretell other words."""
    whole, cells = set(reader.words[: reader.n_whole]), np.zeros(len(tokens.words), np.intp)
    cells[tokens.kinds] = tokens.cells  # one cell stands for each word, and one word for a cell
    is_rare = np.array([len(word) > PART - 2 and word not in whole for word in tokens.words])
    cells, firsts = np.unique(cells[is_rare], return_index=True)
    if text.counts[cells].sum() < tuned.PARTS_ROWS * len(text.rows):
        return reader
    rows = np.zeros(len(text.cells), np.intp)
    rows[text.rows] = np.arange(len(text.rows))
    some = probed(len(cells), tuned.PARTS_PROBED)
    lists = [
        parts_of(tokens.words[kind]) for kind in np.flatnonzero(is_rare)[firsts[some]].tolist()
    ]
    found, starts = numbered([*chain.from_iterable(lists)]), np.cumsum([0, *map(len, lists)])
    terms = csr_array((np.ones(len(found)), found, starts), (len(lists), len(found) + 1))
    own = residuals[:, rows[cells[some]]]
    sureness, share = _agreement(terms, np.arange(len(lists)), own - own.mean(axis=1)[:, None])
    if sureness < tuned.WORDS_SIGNIFICANT or share < tuned.PARTS_GAIN:
        return reader
    rare = (set(parts_of(tokens.words[kind])) for kind in np.flatnonzero(is_rare).tolist())
    counts = Counter(chain.from_iterable(map(sorted, rare))).most_common(most // 2)
    reader = replace(reader, parts=[part for part, count in counts if count >= _WORDS_A_PART])
    lengths = np.bincount(reader.parts_in(tokens)[1], minlength=len(text.cells))
    return (
        replace(reader, n_parts=min(_usual(lengths, text), MOST_WORDS)) if reader.parts else reader
    )


def _usual(lengths: Array, text: Text) -> int:
    """Return a little more than nearly every training cell has."""
    rows = np.cumsum(np.bincount(lengths, text.counts))
    return int(rows.searchsorted(0.99 * rows[-1])) + _SPARE_WORDS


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
    some = texts_of(text.cells[part])
    if not len((probe := Tokens.of(some, WITHOUT_AMOUNTS)).words):
        return None
    if isinstance(base, LevelReader):
        own = {field.name: getattr(base, field.name) for field in fields(base)}
    else:
        own = {"label": base.label, "note": "free text", "levels": [], "novelty": 1.0}
    reader, (is_wordy, is_long) = TextReader(**own, n_words=0), _is_wordy(probe, some)
    is_long &= bool(np.mean(text.counts[text.rows] < tuned.WHOLE_WORD_ROWS) > tuned.PARTS_ROWS)
    if any(map(is_number, probe.words)) or any("-" in word for word in probe.words):
        reader = _with_amounts(reader, Tokens.of(some, WITH_AMOUNTS), text.counts[part], is_wordy)
    if not (has_words := (is_wordy or is_long) and _may_have_words(base)) and not reader.n_amounts:
        return None
    texts, levels, pattern = some if part.step == 1 else texts_of(text.cells), text.levels(), ""
    while pattern != reader.pattern:  # twice, if its amounts turn out to be none
        pattern = reader.pattern
        is_probe = part.step == 1 and pattern == WITHOUT_AMOUNTS
        tokens = probe if is_probe else Tokens.of(texts, pattern)
        lengths = np.bincount(tokens.cells, minlength=len(texts))
        most_words = MOST_WORDS + int(_usual_kinds(probe).sum())
        reader = replace(reader, n_words=min(_usual(lengths, text), most_words))
        tokens = tokens.first(reader.n_words)
        if reader.n_amounts:
            reader = _with_true_amounts(reader, tokens, text, evidence)
    if has_words:
        most = min(tuned.MOST_TERMS, tuned.MOST_TERM_WEIGHTS // len(residuals()))
        worded = _with_words(reader, tokens, text, most)
        worded = _with_parts(worded, tokens, text, residuals(), most)
        worded = replace(worded, n_level_terms=min(len(reader.levels), most))
        if worded.parts or (is_wordy and worded.words):
            more = worded.more_from(tokens, levels)
            terms = np.ascontiguousarray(more[worded.n_amounts :].T).view(np.uint16).copy()
            terms[:, worded.n_words] = 0
            if _foretell(term_matrix(terms, worded.n_terms), text, residuals()):
                return worded, np.vstack([levels, more])
    return (
        (reader, np.vstack([levels, reader.more_from(tokens, levels)])) if reader.n_more else None
    )
