"""Reads rated pairs of words or sentences, as people and spreadsheets save them.

A file is a heading and a body. The heading is everything down to the header or, if there is none,
the lines above the first pair that could not be damaged pairs. Every row of the body must be whole.
"""

from __future__ import annotations

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Union

from w2vbench.backports import zip
from w2vbench.engine.files import FilePath
from w2vbench.engine.tables import (
    TAG_REPEATS,
    Row,
    filled,
    is_above_the_only_gap,
    names_words,
    plain_name,
    read_lines,
    split_rows,
    without_column_numbers,
    word_columns,
)

logger = logging.getLogger(__name__)

NUMBER = re.compile(
    r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A
)
SPOILT_NUMBER = re.compile(r"#?n/?a|null|none|#.*[!?]|\W*|.?[\d.,]+.?|\W?\d.*|.* \d[\d.,]*", re.I)
SCALE_NAME = re.compile(r"\(?[01] ?(-|\u2013|to|\.\.) ?\d+\)?|V\d")  # 0-10, or R's V3
THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
SCORE_NAME = re.compile(
    r"(human|gold|mean|average|avg)*(score|similarity|sim|relatedness|rating|simlex\d*)*(mean)?"
)
LONGEST_HEADING = 50  # rows
OFF_THE_SCALE = 10  # times the largest of the other scores
YEARS = range(1900, 2100)
ADVICE = "give those of the two words and the score as `columns`"

Columns = Sequence[Union[str, int]]  # of the two words and the score: names, or numbers from 1


class Pair(NamedTuple):
    first: str
    second: str
    score: float


def read_pairs(
    path: FilePath,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    columns: Columns | None = None,
) -> list[Pair]:
    """Read two words and a score from each row. Other columns, a title and a header are skipped."""
    lines = [line for line in read_lines(path, encoding) if not line[1].startswith(("#", '"#'))]
    rows = without_column_numbers(split_rows(lines, 3, delimiter))
    if not rows:
        raise ValueError(f"{path}: there are no word pairs in the file")
    header, body = _divide(rows)
    if not body:
        raise ValueError(f"{path}: there are no word pairs below the header")
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    names = _names(header, body, width)
    try:
        chosen = _choose(names, body, width) if columns is None else _look_up(names, columns)
    except ValueError as error:
        raise ValueError(f"{path}, line {(header or body[0]).number}: {error}") from None
    may_be_phrases = body[0].separator == " " and columns is None
    widest = max(len(names) or (3 if may_be_phrases else width), max(chosen) + 1)
    has_points = any("." in cell for cell in _column(body, chosen[2]))
    pairs = []
    for row in body:
        try:
            pairs.append(_pair(row.cells, chosen, widest, has_points))
        except ValueError as error:
            raise ValueError(f"{path}, line {row.number}: {error}") from None
    if header is None and _starts_with_title(path, body, pairs):
        logger.warning("%s, line %i is taken for a title: %s", path, body[0].number, body[0].line)
        return pairs[1:]
    return pairs


def _starts_with_title(path: FilePath, rows: list[Row], pairs: list[Pair]) -> bool:
    """Judge a first line such as "My ratings 2020", which reads as a pair."""
    first, score = rows[0], pairs[0].score
    if len(rows) < 3 or first.separator != " " or not first.cells[-1].isdecimal():
        return False
    is_off_the_scale = score > OFF_THE_SCALE * max(1, *(abs(pair.score) for pair in pairs[1:]))
    if is_off_the_scale and int(score) in YEARS:
        return True
    if is_off_the_scale or (first.line[0].isupper() and is_above_the_only_gap(rows)):
        raise ValueError(
            f"{path}, line {first.number}: this may be a title or a pair. "
            "Start a title with '# ', or put the header 'word1 word2 score' above the first pair"
        )
    return False


def to_number(text: str) -> float:
    if not NUMBER.fullmatch(text):
        raise ValueError(f"the score {text!r:.40} is not a number")
    score = float(text.replace(",", ".").replace("\u2212", "-"))
    if not math.isfinite(score):
        raise ValueError(f"the score {text} is not finite")
    return score


def _pair(cells: list[str], columns: Sequence[int], widest: int, has_points: bool) -> Pair:
    if len(cells) > widest:
        raise ValueError(f"two words and a score are expected, not {cells!r:.80}")
    cells = cells + [""] * (widest - len(cells))
    first, second, text = cells[columns[0]], cells[columns[1]], cells[columns[2]]
    if not (first and second) or (not text and NUMBER.fullmatch(second)):
        raise ValueError(f"two words and a score are expected, not {cells!r:.80}")
    if not text:
        raise ValueError("the score is missing")
    if has_points and "," in text and THOUSANDS.fullmatch(text):
        raise ValueError(f"the comma in {text} may mark decimals or thousands; write it without")
    return Pair(first, second, to_number(text))


def _divide(rows: list[Row]) -> tuple[Row | None, list[Row]]:
    """Return the header, if there is one, and the body."""
    top = rows[:LONGEST_HEADING]
    rated = [row for row in top if _is_rated(row)]
    if not rated:
        return None, rows
    # A title may look like a pair, and a pair may be damaged, but most such rows are whole pairs.
    shapes = [(row.separator, len(row.cells)) for row in reversed(rated)]
    model = rated[-1 - shapes.index(max(shapes, key=shapes.count))]
    alike = [row for row in rated if row.separator == model.separator]
    if model.separator == " " and NUMBER.fullmatch(model.cells[-1]) and len(model.cells) == 3:
        # A longer line with a number inside it is a title: "The 353 pairs of WordSim".
        alike = [row for row in alike if len(row.cells) == 3 or NUMBER.fullmatch(row.cells[-1])]
    first = top.index(alike[0])
    # Names that number the words mark a header even below a title such as "Ratings of 2020".
    headers = [
        place
        for place, row in enumerate(top[: first + 2])
        if (_names_numbers(row, model) or _has_two_numbered_cells(row))
        and names_words(row, 2, rows[place + 1 :])
    ]
    headers = headers or [
        place
        for place, row in enumerate(top[:first])
        if _names_numbers(row, model) and (row.separator != " " or row.width == model.width)
    ]
    if headers:
        header = rows[headers[0]]
        return header, [row for row in rows[headers[0] + 1 :] if row.cells != header.cells]
    return None, [row for row in rows[:first] if _may_be_a_pair(row, model)] + rows[first:]


def _is_rated(row: Row) -> bool:
    return len(row.cells) > 2 and any(map(NUMBER.fullmatch, row.cells))


def _names_numbers(row: Row, model: Row) -> bool:
    """Tell whether a row has a name in a column where a pair has a number."""
    if row.separator != model.separator or len(filled(row)) < 3:
        return False
    return any(
        NUMBER.fullmatch(cell) and (SCALE_NAME.fullmatch(name) or not SPOILT_NUMBER.fullmatch(name))
        for name, cell in zip(reversed(row.cells), reversed(model.cells))
    )


def _has_two_numbered_cells(row: Row) -> bool:
    """With no name for the score, `word1 word2` may be a header, but `left right` is a pair."""
    return len(filled(row)) == 2 and all(cell[-1].isdigit() for cell in filled(row))


def _may_be_a_pair(row: Row, model: Row) -> bool:
    if len(row.cells) < 3:
        return len(row.cells) == 2
    return row.separator == model.separator != " " or bool(NUMBER.fullmatch(row.cells[2]))


def _names(header: Row | None, body: list[Row], width: int) -> list[str]:
    if header is None:
        return []
    names = header.cells + [""] * (max(header.width, 3) - len(header.cells))
    has_row_names = len(names) + 1 == width and _counts_rows([row.cells[0] for row in body])
    return ["", *names] if has_row_names else names  # as R writes a table


def _counts_rows(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(numbers) == len(cells) > 1 and numbers == sorted(set(numbers))


def _choose(names: list[str], body: list[Row], width: int) -> list[int]:
    """Return the columns of the two words and the score: by their names, else by their cells."""
    try:
        words = word_columns(names, 2, body) or []
    except ValueError as error:
        raise ValueError(f"{error}; {ADVICE}") from None
    plain = [plain_name(name) for name in names]
    scores = [column for column, name in enumerate(plain) if name and SCORE_NAME.fullmatch(name)]
    if len(scores) > 1:  # a column of words may be named `gold`
        scores = [column for column in scores if _is_numeric(_column(body, column))] or scores
    if len(scores) > 1:
        raise ValueError(f"several columns may hold the score; {ADVICE}")
    if words and scores:
        return words + scores
    whole = [row.cells for row in body if len(row.cells) == width]
    # Without a header, more spaces are as likely to be inside a phrase as between columns.
    if width < 3 or (width > 3 and not names and body[0].separator == " "):
        return [0, 1, 2]
    if width == 3 and not (words or scores) and _is_numeric([cells[2] for cells in whole]):
        return [0, 1, 2]
    table = dict(enumerate(map(list, zip(*whole, strict=True))))
    left = [column for column in table if column not in words + scores and any(table[column])]
    if width > 3 and left[:1] == [0] and _counts_rows(table[0]):
        left = left[1:]
    numeric = [column for column in left if _is_numeric(table[column])]
    if not (scores or numeric) and width == 3:
        return [0, 1, 2]  # and the first score is reported as not a number
    scores = scores or numeric
    if len(scores) != 1:
        raise ValueError(f"{len(scores)} columns may hold the score; {ADVICE}")
    texts = [column for column in left if column not in numeric]
    if not words and len(texts) < 2:  # items may be known by numbers
        texts = [column for column in left if column not in scores]
    if not words:
        variety = {column: len(set(table[column])) for column in texts}
        least = min(sorted(variety.values())[-2:], default=0)
        # Tags, such as parts of speech, repeat far more than words do.
        words = [column for column in texts if variety[column] * TAG_REPEATS > least]
    if len(words) != 2:
        raise ValueError(f"{len(words)} columns may hold the two words; {ADVICE}")
    return words + scores


def _column(body: list[Row], column: int) -> list[str]:
    return [row.cells[column] for row in body if len(row.cells) > column]


def _is_numeric(cells: list[str]) -> bool:
    """Go by the majority, so that a damaged cell is reported on its own line."""
    sample = list(filter(None, cells[:1000]))
    return 2 * sum(1 for cell in sample if NUMBER.fullmatch(cell)) > len(sample)


def _look_up(names: list[str], columns: Columns) -> list[int]:
    known = {name.lower(): place for place, name in reversed(list(enumerate(names)))}
    chosen = [
        column - 1 if isinstance(column, int) else known.get(column.lower(), -1)
        for column in columns
    ]
    if len(chosen) != 3 or len(set(chosen)) != 3 or not all(0 <= c < 1 << 20 for c in chosen):
        raise ValueError(f"`columns` must be three of {names} or numbers from 1, not {columns}")
    return chosen
