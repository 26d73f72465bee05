"""Reads similarity and analogy sets, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from w2vbench.engine.files import BOM, FilePath, open_text

SCORE = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.I | re.A)
SPOILT_SCORE = re.compile(r"#?n/?a|null|none|#.*[!?]|\W*|.?[\d.,]+.?|.* \d[\d.,]*", re.I)  # no name
PLAIN_QUESTION = re.compile(r"(\w+) (\w+) (\w+) (\w+)")
MARK = re.compile(r":[\w\s]|[:#]$|#\s")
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
    lines = _lines(path, encoding)
    rows = [_split(n, line, 3, delimiter) for n, line in lines if not line.startswith(("#", '"#'))]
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
    for place, row in enumerate(rows[:start]):
        if _is_header(row) and row.separator == rows[start].separator:
            return rows[place + 1 :]
    # The rest are titles, unless they could be damaged pairs: those must be reported.
    damaged = [row for row in rows[:start] if _may_be_a_pair(row, rows[start])]
    return damaged + rows[start:]


def _has_score(row: _Row) -> bool:
    return bool(SCORE.fullmatch(row.cells[-1]))


def _is_header(row: _Row) -> bool:
    return len(row.cells) == 3 and not _has_score(row) and not SPOILT_SCORE.fullmatch(row.cells[2])


def _may_be_a_pair(row: _Row, data: _Row) -> bool:
    if len(row.cells) < 3:
        return len(row.cells) == 2
    has_own_columns = row.separator == data.separator != " "
    return has_own_columns or bool(SCORE.fullmatch(row.cells[2]))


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
        # Words such as :-) and #news may start a question.
        mark = cells[0][:1] if cells and (len(cells) != 4 or MARK.match(cells[0])) else ""
        if mark == "#":
            continue
        if mark == ":":
            sections.append(Section(line.strip(' \t";,').lstrip(": \t;"), []))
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
    """Yield the lines that are not empty, with their numbers."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(file.read().removeprefix(BOM).split("\n"), 1):
            if line := line.strip(" "):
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
    if sum(map(bool, cells)) == columns:  # columns that were lined up with extra tabs
        cells = list(filter(None, cells))
    while cells and not cells[-1]:
        cells.pop()
    return _Row(number, cells, separator)
