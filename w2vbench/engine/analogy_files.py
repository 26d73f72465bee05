"""Reads analogy questions, and the relations of BATS and SemEval-2012."""

from __future__ import annotations

import logging
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from w2vbench.backports import pairwise
from w2vbench.engine.files import FilePath, read_text
from w2vbench.engine.pair_files import Pair, to_number
from w2vbench.engine.tables import (
    Row,
    filled,
    is_above_the_only_gap,
    lines_of,
    names_words,
    plain_name,
    read_lines,
    split_rows,
    without_column_numbers,
    word_columns,
)

logger = logging.getLogger(__name__)

MARK = re.compile(r":[\w\s]|[:#]$|#\s")
SECTION_NAMES = ("section", "type", "category", "relation", "group")
WORD_NAMES = ("word", "words", "term", "source", "cue", "query", "first")
ANSWER_NAME = re.compile(r"(right|correct|gold)?(answer|target|solution)s?|expected|gold")
UNNAMED_SECTION = "all"
LONGEST_HEADING = 10  # rows
ENOUGH_FOR_A_PATTERN = 20  # questions


class Section(NamedTuple):
    name: str
    questions: list[tuple[str, ...]]  # a, b, c, d: a is to b as c is to d


class Relation(NamedTuple):
    name: str
    pairs: list[tuple[str, tuple[str, ...]]]  # a word, and all its right answers


class RatedRelation(NamedTuple):
    name: str
    paradigms: list[tuple[str, str]]
    pairs: list[Pair]  # rated by how well they show the relation


def read_analogies(path: FilePath, encoding: str = "utf-8") -> list[Section]:
    """Read four words from each row. A line `: name` or a column like `type` gives sections."""
    text = read_text(path, encoding)
    if plain := _plain_sections(text):
        return plain
    rows = without_column_numbers(split_rows(list(lines_of(text)), 4))
    uncommented = [row for row in rows if "#" not in row.line or _mark(row) != "#"]
    header = _header(uncommented)
    names, columns, width = list[str](), [0, 1, 2, 3], 4
    if header is None:
        rows = _without_title(path, uncommented)
    else:
        names, width = header.cells, header.width
        first_section = next((row for row in rows if _mark(row, len(names)) == ":"), header)
        rows = rows[min(rows.index(header), rows.index(first_section)) :]
        lowered = list(map(str.lower, names))
        rows = [row for row in rows if list(map(str.lower, row.cells)) != lowered]
        rows = [row for row in rows if "#" not in row.line or _mark(row, len(names)) != "#"]
        try:
            columns = word_columns(names, 4, rows) or columns
        except ValueError as error:
            advice = "name the words' columns word1 to word4"
            raise ValueError(f"{path}, line {header.number}: {error}; {advice}") from None
    labels = [column for column, name in enumerate(names) if plain_name(name) in SECTION_NAMES]

    sections: list[Section] = []
    labelled: dict[str, Section] = {}
    for row in rows:
        if ":" in row.line and _mark(row, len(names)):
            sections.append(Section(row.line.strip(' \t";,').lstrip(': \t;,"'), []))
            continue
        cells = row.cells + [""] * (width - len(row.cells)) if header else row.cells
        question = tuple(cells[column] for column in columns) if header else tuple(cells)
        if len(cells) != width or "" in question:
            found = len(filled(row)) - width + 4 if len(cells) > width else sum(map(bool, question))
            raise ValueError(f"{path}, line {row.number}: 4 words expected, {found} found")
        if labels and (label := cells[labels[0]]):
            if label not in labelled:
                labelled[label] = Section(label, [])
            sections.append(labelled[label])
        elif not sections:
            sections.append(Section(UNNAMED_SECTION, []))
        sections[-1].questions.append(question)
    if not any(section.questions for section in sections):
        raise ValueError(f"{path}: there are no analogy questions in the file")
    return list({id(section): section for section in sections}.values())


def _plain_sections(text: str) -> list[Section] | None:
    """Read a file of nothing but sections and questions, as most are, several times as fast."""
    if not text.startswith(": ") or any(mark in text for mark in '\t;,"#'):
        return None
    sections = []
    for part in text[2:].split("\n: "):
        name, _, body = part.partition("\n")
        questions = list(filter(None, map(tuple, map(str.split, body.split("\n")))))
        if ":" in part or set(map(len, questions)) != {4} or word_columns(questions[0], 4):
            return None
        sections.append(Section(name.strip(" "), questions))
    return sections


def _mark(row: Row, width: int = 4) -> str:
    """Return ":" for a section's name and "#" for a comment. Words may be :-) or #news."""
    first = row.cells[0] or (row.cells[-1] if len(filled(row)) == 1 else "")  # in any column
    if first[:1] in (":", "#") and (len(row.cells) not in (4, width or 4) or MARK.match(first)):
        return first[0]
    return ""


def _header(rows: list[Row]) -> Row | None:
    for place, row in enumerate(rows[:LONGEST_HEADING]):
        below = rows[place + 1 :]
        if below and names_words(row, 4, below):
            return row
        if _mark(row) or (place and len(row.cells) == 4):  # of these, only the first may be a title
            break
    for above, row in pairwise(rows):  # a header may also stand below a section's name
        if ":" in above.line and _mark(above) and names_words(row, 4, rows):
            return row
    return None


def _without_title(path: FilePath, rows: list[Row]) -> list[Row]:
    """Drop the lines at the top that are not questions, and could not be damaged ones."""
    questions = [row for row in rows if len(row.cells) == 4]
    if len(questions) < 2 and not any(map(_mark, rows)):
        return rows
    separator = questions[len(questions) // 2].separator if questions else " "
    first_mark = next((place for place, row in enumerate(rows) if _mark(row)), None)
    start = next(
        (place for place, row in enumerate(rows) if _mark(row) or len(row.cells) == 4), len(rows)
    )
    if start != first_mark:  # then a short line may be a question that lacks a word
        start = next(
            place
            for place, row in enumerate(rows)
            if place == start or (len(row.cells) > 1 and row.separator == separator)
        )
    rows = rows[start:]
    if len(rows) > 1 and len(rows[0].cells) == 4 and _is_title(path, rows, separator):
        logger.warning("%s, line %i is taken for a title: %s", path, rows[0].number, rows[0].line)
        return rows[1:]
    return rows


def _is_title(path: FilePath, rows: list[Row], separator: str) -> bool:
    """Judge a first line of four words: questions share pairs, and a title is set apart."""
    first, *rest = rows
    if _mark(first):
        return False
    questions = [row.cells for row in rest if len(row.cells) == 4]
    uses = Counter(pair for cells in questions for pair in _pairs(cells))
    if not questions or any(pair in uses for pair in _pairs(first.cells)):
        return False
    following = next((place for place, row in enumerate(rest) if len(row.cells) == 4), 0)
    if any(map(_mark, rest[: following + 1])) or _is_set_apart(rows, separator):
        return True
    if len(questions) >= ENOUGH_FOR_A_PATTERN and min(uses.values()) > 1:
        raise ValueError(
            f"{path}, line {first.number}: this may be a title or a question. "
            "Start a title with '# ', or put a line ': name' above the first question"
        )
    return False


def _is_set_apart(rows: list[Row], separator: str) -> bool:
    first, *rest = rows
    return is_above_the_only_gap(rows) or (
        first.separator != separator
        and all(row.separator == separator for row in rest if not _mark(row))
    )


def _pairs(cells: list[str]) -> tuple[frozenset[str], frozenset[str]]:
    return frozenset(cells[:2]), frozenset(cells[2:])


def read_relations(files: list[Path], encoding: str = "utf-8") -> list[Relation]:
    """Read BATS's layout: a file is a relation, and a line is a word and `its/right/answers`."""
    return [Relation(path.stem, _relation_pairs(path, encoding)) for path in files]


def _relation_pairs(path: Path, encoding: str) -> list[tuple[str, tuple[str, ...]]]:
    lines = [line for line in read_lines(path, encoding) if not line[1].startswith("# ")]
    rows = without_column_numbers(split_rows(lines, 2))
    if not rows:
        raise ValueError(f"{path}: there are no pairs in the file")
    if len(rows) > 1 and _heads_relation(path, rows):
        first = rows.pop(0)
        logger.warning("%s, line %i is taken for a header: %s", path, first.number, first.line)
    pairs = []
    for row in rows:
        answers = tuple(filter(None, map(str.strip, row.cells[-1].split("/"))))
        if len(row.cells) != 2 or not (row.cells[0] and answers):
            raise ValueError(f"{path}, line {row.number}: a word and its answers are expected")
        pairs.append((row.cells[0], answers))
    listing = [row for row in rows if "/" in row.cells[0]]
    if 1 < len(listing) < len(rows) and all(len(answers) == 1 for _, answers in pairs):
        raise ValueError(f"{path}, line {listing[0].number}: a word must come before its answers")
    return pairs


def _heads_relation(path: Path, rows: list[Row]) -> bool:
    """Tell a header or a title from a pair, which may well be `left right`."""
    first, *rest = rows
    if len(first.cells) != 2:  # a lone word may be a pair that lacks its answer
        return len(first.cells) > 2 and _is_set_apart(rows, rest[-1].separator)
    word, answers = names = list(map(plain_name, first.cells))
    is_numbered = word[:-1] == answers[:-1] and names_words(first, 2, rest)
    if is_numbered and word > answers:
        raise ValueError(f"{path}, line {first.number}: a word must come before its answers")
    if is_numbered or (word in WORD_NAMES and ANSWER_NAME.fullmatch(answers)):
        return True
    if set(names) <= set(re.split(r"[\W_]+", path.stem.lower())):
        return True
    has_the_only_capitals = all(cell[:1].isupper() for cell in first.cells) and all(
        row.line.islower() for row in rest
    )
    stands_out = has_the_only_capitals or _is_set_apart(rows, rest[-1].separator)
    return stands_out and len(rest) >= ENOUGH_FOR_A_PATTERN


def read_rated_relations(paradigms: Path, ratings: list[Path]) -> list[RatedRelation]:
    """Read SemEval-2012's list of paradigms, and files named like `GoldRatings-10b.txt`."""
    examples = {}
    for line in dict(read_lines(paradigms, "utf-8")).values():
        # The relation's own name, such as Object:Component, is not a paradigm.
        category, letter, _, _, listed = map(str.strip, line.split(",", 4))
        examples[category + letter] = re.findall(r"([\w-]+): ?([\w-]+)", listed)
    rated = {}
    for path in ratings:
        rated[path.stem.rpartition("-")[2]] = pairs = list[Pair]()
        for number, line in read_lines(path, "utf-8"):
            if match := re.fullmatch(r'(-?[\d.]+)\s+"(.+):(.+)"', line):
                pairs.append(Pair(match[2], match[3], to_number(match[1])))
            elif not line.startswith("#"):
                raise ValueError(f'{path}, line {number}: a score and "a:b" are expected')
    return [RatedRelation(name, examples[name], rated[name]) for name in examples if name in rated]
