"""Splits a file of evaluation data into rows of cells, and its heading from its data.

One set of rules serves pairs, questions and relations. A line that reads as data is data. Lines
above the data that do not are a title or a header. Any other line is an error.
"""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from w2vbench.io.files import Readable, name_of, read_text

logger = logging.getLogger(__name__)

WORD_STEMS = ("word", "w", "term", "item", "sentence")
NUMBERED_NAME = re.compile(r"(\D*?)[\s_]*([1-4])|(\w+[\s_]|word|w|term|item|sentence|)([a-d])")
SPELLED_NAMES = {
    **dict.fromkeys(("first", "source", "cue"), 0),
    **{"second": 1, "third": 2, "fourth": 3},
    **dict.fromkeys(("target", "answer", "answers", "expected"), -1),
}
QUOTED_CELL = re.compile(r'(?<![^\t;, ])"[^"]*"(?![^\t;, ])')
SKIP_ADVICE = (
    "If it is a title or a header, start it with '# ' or pass skip_rows={0} (--skip-rows {0})"
)


class Row(NamedTuple):
    """A line of a file, split into cells."""

    number: int  # of its line, from 1
    cells: list[str]
    separator: str
    line: str

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return list(filter(None, self.cells))


class Table:
    """The rows of a file whose data have `width` cells or more, without blank lines and comments.

    Each line is split at `delimiter` or a tab if it has one; else at semicolons or commas if it has
    enough for `width` cells; else at spaces. Cells may be quoted as in CSV.
    """

    def __init__(
        self, source: Readable, encoding: str, width: int, delimiter: str | None, skip_rows: int
    ) -> None:
        if skip_rows < 0:
            raise ValueError(f"skip_rows must not be negative, not {skip_rows}")
        self.name, text = name_of(source), read_text(source, encoding)
        min_counts = {"\t": 1, ";": width - 1, ",": width - 1}
        if delimiter:
            min_counts = {delimiter: 1} | min_counts | {delimiter: 1}
        min_counts = {mark: count for mark, count in min_counts.items() if mark in text}
        self.rows = []
        for number, line in enumerate(text.split("\n")[skip_rows:], skip_rows + 1):
            line, separator = line.strip(" "), " "
            unquoted = QUOTED_CELL.sub("", line) if '"' in line else line
            for mark, count in min_counts.items():
                if unquoted.count(mark) >= count:
                    separator = mark
                    break
            if separator == "," and ";" in min_counts:  # texts in a CSV may hold semicolons
                min_counts[";"] = min_counts.pop(";")
            cells = _split(line, separator)
            if any(cells) and not ("#" in line and _is_comment(cells, separator, width)):
                self.rows.append(Row(number, cells, separator, line))
        self._doubtful = self.rows[:2]

    def error(self, row: Row, cause: object) -> ValueError:
        """Return the error for a row. If it may be a title or a header, say how to skip it."""
        advice = f". {SKIP_ADVICE.format(row.number)}" if row in self._doubtful else ""
        return ValueError(f"{self.name}, line {row.number}: {cause}{advice}")

    def report_titles(self, rows: list[Row]) -> None:
        """Warn of each line that is skipped as a title, since it might be damaged data."""
        for row in rows:
            logger.warning("%s, line %i is taken for a title: %s", self.name, row.number, row.line)

    def split_heading(
        self, is_data: Callable[[Row], bool], is_header: Callable[[Row], bool]
    ) -> tuple[Row | None, list[Row]]:
        """Return the header, if there is one, and the rows from the first that reads as data.

        The header is a line with numbered names such as `word1`. Failing that, it is the nearest
        line above the data that is shaped like them and passes `is_header`. Other lines of that
        shape may be damaged data, and so are returned with the data.
        """
        rows = self.rows
        if len(rows) > 1 and _numbers_the_columns(rows[0], rows[1]):
            return rows[0]._replace(cells=[cell and "?" for cell in rows[0].cells]), rows[1:]
        start = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
        # A title such as `Ratings of 2020` reads as data, but has spaces where the file has none.
        is_set_apart = len(rows) > 2 and rows[0].separator == " " != rows[1].separator
        last = rows[-1] if start < len(rows) else Row(0, [], " ", "")
        top = [row for row in rows[: max(start, 2 * is_set_apart)] if not is_data(row)]
        header = next((row for row in top if _numbers_words(row, last)), None)
        if header:
            start = rows.index(header) + 1
        elif is_set_apart and is_data(rows[0]):
            raise self.error(rows[0], "this line has another separator than the lines below it")
        elif start == len(rows):  # nothing reads as data, and the first line will say why
            start = 0
        while start and header is None and _is_alike(above := rows[start - 1], rows[start]):
            if is_header(above):
                header = above
                logger.warning("%s, line %i is taken for a header", self.name, above.number)
            else:
                start -= 1
        self.report_titles(rows[: start - bool(header)])
        if header:
            self._doubtful = []
        names = header and list(map(str.lower, header.cells))
        return header, [
            row for row in rows[start:] if not names or list(map(str.lower, row.cells)) != names
        ]


def _split(line: str, separator: str) -> list[str]:
    if '"' in line and len(separator) == 1:
        try:
            reader = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
            return list(map(str.strip, next(reader)))
        except csv.Error:  # the quote is part of a word
            pass
    return line.split() if separator == " " else list(map(str.strip, line.split(separator)))


def _is_comment(cells: list[str], separator: str, width: int) -> bool:
    """Return whether a line is a comment, and not data that start with a hashtag."""
    first = next(filter(None, cells))
    if not first.startswith("#"):
        return False
    is_bare = re.match(r"#+( |$)", first) and (separator == " " or first != "#")
    return bool(is_bare) or sum(map(bool, cells)) == 1 or (separator == " " and len(cells) != width)


def _numbers_the_columns(row: Row, below: Row) -> bool:
    """Tell whether a row is the header `0,1,2` that pandas writes above words."""
    cells = row.filled
    is_count = len(cells) > 1 and cells == list(map(str, range(len(cells))))
    return is_count and any(map(str.isalpha, below.line))


def _is_alike(row: Row, data: Row) -> bool:
    """Tell whether a line has the form of the data below it, or of data that lack a cell."""
    count = len(row.filled)
    is_too_long = row.separator == " " and count > len(data.filled)
    return row.separator == data.separator and count > 1 and not is_too_long


def plain_name(cell: str) -> str:
    """Return a column's name in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", cell.lower())


def _numbered_names(names: Sequence[str]) -> dict[str, dict[int, int]]:
    """Return the columns of names such as `word1` or `Wort B`, by their stem and their index."""
    series: dict[str, dict[int, int]] = {}
    for column, name in enumerate(names):
        if match := NUMBERED_NAME.fullmatch(name.lower()):
            index = int(match[2]) - 1 if match[2] else "abcd".index(match[4])
            series.setdefault(plain_name(match[1] or match[3] or ""), {}).setdefault(index, column)
    return series


def _numbers_words(row: Row, data: Row) -> bool:
    """Tell whether a row numbers columns, as `word1 word2` does, with names unlike the data.

    In a set whose words are w1, w2 and so on, such a row is data. So is a row of single letters.
    """
    stems = {"", *(plain_name(cell).rstrip("0123456789") for cell in data.cells)}
    series = _numbered_names(row.cells).items()
    return any({0, 1} <= at.keys() and stem not in stems for stem, at in series)


def word_columns(names: Sequence[str], count: int, others: Sequence[int] = ()) -> list[int] | None:
    """Return the columns of `count` words as a header names them, or None if it does not.

    Numbered names in any language will do, unless there are columns besides these and `others`:
    then they might be tags, as in `pos1`, so only the `WORD_STEMS` count. A header that numbers
    only some of the words is an error.
    """
    plain = list(map(plain_name, names))
    spelled = {SPELLED_NAMES[n] % count: at for at, n in enumerate(plain) if n in SPELLED_NAMES}
    series = _numbered_names(names)
    named = [column for column, name in enumerate(names) if name and column not in others]
    usable = {stem: at for stem, at in series.items() if stem in (*WORD_STEMS, "")}
    if len(named) <= count:
        usable = series
    for found in (*(spelled | at for at in usable.values()), spelled):
        if all(index in found for index in range(count)):
            return [found[index] for index in range(count)]
    for stem, found in usable.items():
        missing = [index + 1 for index in range(count) if index not in spelled | found]
        is_last_unnumbered = (
            count > 2 and missing == [count] and sorted(found.values()) == named[:-1]
        )
        if is_last_unnumbered:  # the answer, by whatever name
            return [*(found[index] for index in range(count - 1)), named[-1]]
        if stem in WORD_STEMS:
            raise ValueError(f"the header lacks the column of word {missing[0]}")
    return None
