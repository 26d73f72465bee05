"""Reads similarity and analogy sets, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from w2vbench.engine.files import BOM, FilePath, open_text

SCORE = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.I | re.A)
MISSING_SCORE = re.compile(r"#?n/?a|null|none|#\w+[!?]|#div/0!", re.I)  # not a column's name
PLAIN_QUESTION = re.compile(r"(\w+) (\w+) (\w+) (\w+)")
UNNAMED_SECTION = "all"


class Pair(NamedTuple):
    first: str
    second: str
    score: float


class Section(NamedTuple):
    name: str
    questions: list[tuple[str, ...]]  # a, b, c, d: a is to b as c is to d


class _Row(NamedTuple):
    number: int
    cells: list[str]
    separator: str


def read_pairs(path: FilePath, delimiter: str | None = None, encoding: str = "utf-8") -> list[Pair]:
    """Read two words and a score from each line. A title and a header may come first."""
    rows = [_split(number, line, 3, delimiter) for number, line in _lines(path, encoding)]
    rows = _without_heading([row for row in rows if row.cells])
    if not rows:
        raise ValueError(f"{path}: there are no word pairs in the file")
    return [_pair(path, row) for row in rows]


def _without_heading(rows: list[_Row]) -> list[_Row]:
    if len(rows) > 2 and _is_header(rows[1]) and rows[0].separator != rows[1].separator:
        rows = rows[1:]  # a title, even if it looks like a pair: "Ratings of 2020"
    start = next((i for i, row in enumerate(rows) if len(row.cells) == 3 and _has_score(row)), None)
    if start is None:
        return rows
    after_header = max((i + 1 for i in range(start) if _is_header(rows[i])), default=0)
    # A damaged pair is not a title: it has the columns of the other rows.
    damaged = [row for row in rows[after_header:start] if _has_columns_of(row, rows[start])]
    return damaged + rows[start:]


def _has_score(row: _Row) -> bool:
    return bool(SCORE.fullmatch(row.cells[-1]))


def _is_header(row: _Row) -> bool:
    name = row.cells[-1]
    is_name = name[0].isalpha() and not (_has_score(row) or MISSING_SCORE.fullmatch(name))
    return len(row.cells) == 3 and is_name


def _has_columns_of(row: _Row, data: _Row) -> bool:
    is_short_or_scored = len(row.cells) <= 3 or _has_score(row)
    return row.separator == data.separator and len(row.cells) > 1 and is_short_or_scored


def _pair(path: FilePath, row: _Row) -> Pair:
    place = f"{path}, line {row.number}"
    if len(row.cells) == 2 and not _has_score(row):
        raise ValueError(f"{place}: the score is missing")
    if len(row.cells) != 3 or not all(row.cells):
        raise ValueError(f"{place}: two words and a score are expected, not {row.cells!r:.80}")
    first, second, text = row.cells
    if not _has_score(row):
        raise ValueError(f"{place}: the score {text!r:.40} is not a number")
    score = float(text.replace(",", "."))
    if not math.isfinite(score):
        raise ValueError(f"{place}: the score {text} is not finite")
    return Pair(first, second, score)


def read_analogies(path: FilePath, encoding: str = "utf-8") -> list[Section]:
    """Read four words from each line. A line `: name` starts a section."""
    sections: list[Section] = []
    lines = list(_lines(path, encoding))
    titles_end = next((number for number, line in lines if line.startswith(":")), 0)
    for number, line in lines:
        if sections and (plain := PLAIN_QUESTION.fullmatch(line)):  # most lines, and much faster
            sections[-1].questions.append(plain.groups())
            continue
        cells = _split(number, line, 4, None).cells
        if cells and cells[0].startswith(":") and (len(cells) != 4 or cells[0] == ":"):
            sections.append(Section(" ".join(cells).lstrip(": "), []))
        elif len(cells) == 4 and all(cells):
            if not sections:
                sections.append(Section(UNNAMED_SECTION, []))
            sections[-1].questions.append(tuple(cells))
        elif cells and (sections or number > titles_end):
            found = sum(map(bool, cells))
            raise ValueError(f"{path}, line {number}: 4 words expected, {found} found")
    if not any(section.questions for section in sections):
        raise ValueError(f"{path}: there are no analogy questions in the file")
    return sections


def _lines(path: FilePath, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are neither empty nor comments, with their numbers."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(file.read().removeprefix(BOM).split("\n"), 1):
            if (line := line.strip(" ")) and not line.startswith(("#", '"#')):
                yield number, line


def _split(number: int, line: str, columns: int, delimiter: str | None) -> _Row:
    """Split at the first separator that the line uses, and drop empty cells at its end."""
    given = [delimiter] if delimiter and delimiter != " " else []
    separator = next((mark for mark in (*given, "\t") if mark in line), None)
    # Words hold these marks too, and a score may have a decimal comma.
    separator = separator or next((mark for mark in ";," if line.count(mark) >= columns - 1), " ")
    if '"' in line and len(separator) == 1:
        try:
            cells = next(
                csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
            )
        except csv.Error:  # the quote is part of a word
            cells = line.split(separator)
    else:
        cells = line.split(None if separator == " " else separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return _Row(number, cells, separator)
