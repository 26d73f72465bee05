"""Reads rated pairs of words or sentences, by the rules in `tables.py`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from w2vbench.io.files import Readable
from w2vbench.scoring.tables import Row, Table, plain_name, word_columns

NUMBER = re.compile(
    r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A
)
MISSING_VALUE = re.compile(r"#?n/?a|null|none|#.*[!?]|\W*", re.I)
THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
SCORE_NAME = re.compile(
    r"(human|gold|mean|average|avg)*(score|similarity|sim|relatedness|rating|simlex\d*)*(mean)?"
)
ADVICE = "give those of the two words and the score as `columns`"

Columns = Sequence[str | int]  # of the two words and the score: names, or numbers from 1


class Pair(NamedTuple):
    """Two words or sentences, and their rating."""

    first: str
    second: str
    score: float


def read_pairs(
    source: Readable,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    columns: Columns | None = None,
    skip_rows: int = 0,
) -> list[Pair]:
    """Read two words and a score from each row.

    A file with more columns needs a header that names these three, or else `columns`.
    """
    table = Table(source, encoding, 3, delimiter, skip_rows)
    header, rows = table.split_heading(_is_rated, _is_header)
    if not rows:
        raise ValueError(f"{table.name}: there are no word pairs in the file")
    names = header.cells if header else []
    try:
        chosen = _choose(names, rows[0]) if columns is None else _look_up(names, columns)
    except ValueError as error:
        raise table.error(header or rows[0], error) from None
    # Without a header, a cell that `columns` does not reach may be anything.
    width = max(len(names), max(chosen) + 1) if header or columns is None else None
    cells = [row.cells if header or columns else row.filled for row in rows]
    has_points = any("." in row[chosen[2]] for row in cells if len(row) > chosen[2])
    pairs = []
    for row, own in zip(rows, cells, strict=False):
        picked = [own[column] if column < len(own) else "" for column in chosen]
        try:
            if width and any(own[width:]):
                found = f"two words and a score are expected, not {own!r:.80}"
                raise ValueError(f"{found}; if those are more columns, {ADVICE}")
            if any(picked):  # a spreadsheet's blank row may still have its number
                pairs.append(_pair(picked, has_points))
        except ValueError as error:
            raise table.error(row, error) from None
    return pairs


def to_number(text: str) -> float:
    """Return a finite score, which may have a decimal comma."""
    if not NUMBER.fullmatch(text):
        raise ValueError(f"the score {text!r:.40} is not a number")
    score = float(text.replace(",", ".").replace("\u2212", "-"))
    if not math.isfinite(score):
        raise ValueError(f"the score {text} is not finite")
    return score


def _pair(cells: list[str], has_points: bool) -> Pair:
    first, second, score = cells
    if not (first and second) or (not score and NUMBER.fullmatch(second)):
        raise ValueError("two words and a score are expected, but a word is missing")
    if not score:
        raise ValueError("the score is missing")
    if has_points and THOUSANDS.fullmatch(score):
        raise ValueError(f"the comma in {score} may mark decimals or thousands; write it without")
    return Pair(first, second, to_number(score))


def _is_rated(row: Row) -> bool:
    """Tell whether a row reads as data: it has two more cells beside a number."""
    cells = row.filled
    if len(cells) < 3 or _score_columns(cells[2:] if len(cells) > 3 else []):
        return False
    # Between spaces, a number in the middle is more likely part of a title.
    return any(map(NUMBER.fullmatch, cells[-1:] if row.separator == " " else cells))


def _is_header(row: Row) -> bool:
    """Return whether a row is a header, and not a pair whose score is missing or mistyped."""
    cells = row.filled
    last = cells[-1]
    is_name = not (MISSING_VALUE.fullmatch(last) or any(map(str.isdigit, last)))
    return len(cells) > 2 and (is_name or bool(_score_columns(cells)))


def _score_columns(names: list[str]) -> list[int]:
    plain = enumerate(map(plain_name, names))
    return [column for column, name in plain if name and SCORE_NAME.fullmatch(name)]


def _choose(names: list[str], first: Row) -> list[int]:
    """Return the columns of the two words and the score, by the header and the first data."""
    cells = first.cells if names else first.filled
    numeric = [column for column, cell in enumerate(cells) if NUMBER.fullmatch(cell)]
    scores = [column for column in _score_columns(names) if column in numeric]
    scores = scores or _score_columns(names)
    if len(scores) > 1:
        raise ValueError(f"several columns may hold the score; {ADVICE}")
    words = word_columns(names, 2, scores)
    if words and scores:
        return words + scores
    used = [column for column, cell in enumerate(names or cells) if cell]
    if len(used) > 3:
        raise ValueError(f"there are {len(used)} columns, not two words and a score; {ADVICE}")
    used += range(used[-1] + 1, used[-1] + 4 - len(used))  # the score may lack a name
    left = [column for column in used if column not in (words or [])]
    score = (scores or [column for column in left if column in numeric] or left)[-1]
    return [*(words or (column for column in used if column != score)), score]


def _look_up(names: list[str], columns: Columns) -> list[int]:
    """Return the indices of the three columns that the user gave by name or by number."""
    known = {name.lower(): index for index, name in reversed(list(enumerate(names)))}
    chosen = [
        column - 1 if isinstance(column, int) else known.get(column.lower(), -1)
        for column in columns
    ]
    if len(chosen) != 3 or len(set(chosen)) != 3 or not all(0 <= c < 1 << 20 for c in chosen):
        raise ValueError(f"`columns` must be three of {names} or numbers from 1, not {columns}")
    return chosen
