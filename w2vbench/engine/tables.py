"""Splits a text file into rows of cells, and tells names of columns from their contents."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from w2vbench.engine.files import FilePath, read_text

SAMPLED_LINES = 200  # that choose a file's separator
NUMBERED_NAME = re.compile(r"(.+)([1-4])|(|w|word|term|item|concept|sentence)([a-d])")
LETTERED_NAME = re.compile(r"(.+)[\s_]([a-d])")
STARRED_NAMES = ["a", "a*", "b", "b*"]  # as analogies are written in papers
WORD_STEMS = ("word", "w", "term", "item", "sentence")
TAG_REPEATS = 3  # times as often as words, at least
NAMED_PLACES = {
    **dict.fromkeys(("first", "firstword", "left", "source", "cue"), 0),
    **dict.fromkeys(("second", "secondword", "right"), 1),
    **dict.fromkeys(("third", "thirdword"), 2),
    **dict.fromkeys(("fourth", "fourthword"), 3),
    **dict.fromkeys(("target", "answer", "expected"), -1),
}


class Row(NamedTuple):
    number: int
    cells: list[str]  # less the empty ones at the end
    width: int  # with them
    separator: str
    line: str


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not empty, with their numbers."""
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip(" "):
            yield number, line


def read_lines(path: FilePath, encoding: str) -> Iterator[tuple[int, str]]:
    return lines_of(read_text(path, encoding))


def split_rows(
    lines: Sequence[tuple[int, str]], columns: int, delimiter: str | None = None
) -> list[Row]:
    """Split lines that should have so many cells or more, and drop those that have none."""
    whole = [delimiter, "\t"] if delimiter and delimiter != " " else ["\t"]

    def own_separator(line: str) -> str:
        # Words hold semicolons and commas too, so these separate only if there are enough.
        for mark in (*whole, ";", ","):
            if line.count(mark) >= (1 if mark in whole else columns - 1):
                return mark
        return " "

    text = "".join([line for _, line in lines])
    if not any(mark in text for mark in (*whole, *';,"')):  # most analogy files, and much faster
        return [
            Row(n, cells, len(cells), " ", line) for n, line in lines if (cells := line.split())
        ]

    sample = [own_separator(line) for _, line in lines[:: len(lines) // SAMPLED_LINES + 1]]
    usual = max(dict.fromkeys(sample), key=sample.count, default=" ")
    rows = []
    for number, line in lines:
        separator = usual if usual != " " and usual in line else own_separator(line)
        cells = _cells(line, separator)
        width = len(cells)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(number, cells, width, separator, line))
    return _without_padding(rows, columns, usual)


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line and len(separator) == 1:
        try:
            reader = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
            return list(map(str.strip, next(reader)))
        except csv.Error:  # the quote is part of a word
            pass
    return line.split() if separator == " " else list(map(str.strip, line.split(separator)))


def _without_padding(rows: list[Row], columns: int, separator: str) -> list[Row]:
    """Where no row has cells to spare, empty ones can only be there to line the columns up."""
    if not any("" in row.cells for row in rows):
        return rows
    full = [row for row in rows if row.separator == separator and len(filled(row)) >= columns]
    layouts = {tuple(map(bool, row.cells)) for row in full}
    if any(sum(layout) > columns for layout in layouts) or (separator != "\t" and len(layouts) > 1):
        return rows
    return [
        row._replace(cells=filled(row), width=columns) if len(filled(row)) == columns else row
        for row in rows
    ]


def without_column_numbers(rows: list[Row]) -> list[Row]:
    """Drop the header `0,1,2` that pandas writes, unless the items are numbers too."""
    if len(rows) < 2 or filled(rows[0]) != list(map(str, range(max(len(filled(rows[0])), 2)))):
        return rows
    return rows[1:] if any(map(str.isalpha, rows[1].line)) else rows


def filled(row: Row) -> list[str]:
    return list(filter(None, row.cells))


def is_above_the_only_gap(rows: Sequence[Row]) -> bool:
    """Tell whether lines were skipped below the first row, and nowhere else."""
    first, *rest = (row.number for row in rows)
    return len(rest) > 1 and rest[0] > first + 1 and rest[-1] - rest[0] == len(rest) - 1


def plain_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def word_columns(names: Sequence[str], count: int, body: Sequence[Row] = ()) -> list[int] | None:
    """Return the columns of `count` words, if their names number them: `Wort 1`, `b`, `target`.

    Names such as `pos1` and `rater1` are numbered too, and are told by their cells in `body`.
    """
    if count == 4 and [name.lower() for name in names] == STARRED_NAMES:
        return [0, 1, 2, 3]
    series: dict[str, dict[int, int]] = {}
    spelled: dict[int, int] = {}
    for column, name in enumerate(map(plain_name, names)):
        if name in NAMED_PLACES:
            spelled.setdefault(NAMED_PLACES[name] % count, column)
        elif match := LETTERED_NAME.fullmatch(names[column].lower()):
            series.setdefault(plain_name(match[1]), {}).setdefault("abcd".index(match[2]), column)
        elif match := NUMBERED_NAME.fullmatch(name):
            place = int(match[2]) - 1 if match[2] else "abcd".index(match[4])
            series.setdefault(match[1] or match[3], {}).setdefault(place, column)
    if count == len(names) == 4 and list(series.values()) == [{0: 0, 1: 1, 2: 2}]:
        spelled.setdefault(3, 3)  # the answer, by whatever name
    stems = sorted(series, key=lambda stem: stem not in WORD_STEMS)
    is_doubtful = False
    for stem, found in (*((stem, spelled | series[stem]) for stem in stems), ("word", spelled)):
        if all(place in found for place in range(count)):
            columns = [found[place] for place in range(count)]
            if stem in WORD_STEMS or not _are_tags_or_numbers(columns, len(names), body):
                return columns
            is_doubtful = True
    if is_doubtful:
        raise ValueError("the columns with numbered names hold tags or numbers, and others words")
    return None


def _are_tags_or_numbers(columns: list[int], width: int, body: Sequence[Row]) -> bool:
    """Tell whether as many other columns each hold far more different words."""
    words: list[set[str]] = [set() for _ in range(width)]
    for row in body:
        for found, cell in zip(words, row.cells):
            found.add(cell)
    variety = [sum(any(map(str.isalpha, cell)) for cell in found) for found in words]
    least = max(1, TAG_REPEATS * max(variety[column] for column in columns))
    return sum(size >= least for size in variety) >= len(columns)


def names_words(row: Row, count: int, below: Iterable[Row]) -> bool:
    """Tell a header such as `w1 w2` from the first row of a set whose words are like that."""
    columns = word_columns(row.cells, count)
    if columns is None:
        return False
    cells = set(chain.from_iterable(other.cells for other in below if other.cells != row.cells))
    shapes = set(map(_shape, cells))
    return 2 * sum(_shape(row.cells[column]) in shapes for column in columns) < count


def _shape(word: str) -> str:
    return re.sub(r"\d+", "0", word.lower())
