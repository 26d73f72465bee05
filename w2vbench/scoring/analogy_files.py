"""Reads analogy questions, and the relations of BATS and SemEval-2012."""

from __future__ import annotations

import re
from pathlib import Path
from string import digits
from typing import NamedTuple

from w2vbench.io.files import Readable, read_text
from w2vbench.scoring.pair_files import Pair, to_number
from w2vbench.scoring.tables import SPELLED_NAMES, Row, Table, plain_name, word_columns

SECTION_MARK = re.compile(r":[\w\s]|:$")
SECTION_NAMES = ("section", "type", "category", "relation", "group")
STARRED_NAMES = ["a", "a*", "b", "b*"]  # as analogies are written in papers
RELATION_HEADER = re.compile(r"(word|source|cue) (answer|target)s?|(w|word)1 (w|word)2")
UNNAMED_SECTION = "all"
COMPARED_ROWS = 100  # a possible header is compared with this many rows at the end of the file


class Section(NamedTuple):
    """A named group of analogy questions."""

    name: str
    questions: list[tuple[str, ...]]  # a, b, c, d: a is to b as c is to d


class Relation(NamedTuple):
    """The word pairs of one relation, as in BATS."""

    name: str
    pairs: list[tuple[str, tuple[str, ...]]]  # a word, and all its right answers


class RatedRelation(NamedTuple):
    """A relation of SemEval-2012: its example pairs, or paradigms, and its rated pairs."""

    name: str
    paradigms: list[tuple[str, str]]
    pairs: list[Pair]  # rated by how well they show the relation


def read_analogies(source: Readable, encoding: str = "utf-8", skip_rows: int = 0) -> list[Section]:
    """Read four words from each row. A line `: name` or a column like `type` gives sections."""
    table = Table(source, encoding, 4, None, skip_rows)
    marks = {row.number: row for row in table.rows if ":" in row.line and _starts_section(row)}
    table.rows = [row for row in table.rows if row.number not in marks]
    header, rows = _split_heading(table, min(marks, default=0))
    names = header.cells if header else []
    labels = _section_columns(header) if header else []
    columns = _question_columns(table, header, labels) if header else None

    sections: list[Section] = []
    labelled: dict[str, Section] = {}
    for row in sorted([*rows, *marks.values()]):
        if row.number in marks:
            sections.append(Section(row.line.strip(' \t";,').lstrip(': \t;,"'), []))
            continue
        if row.number - 1 in marks and _names_words(row, rows):
            continue  # a section's own header
        words = row.cells
        if columns:
            cells = words + [""] * (len(names) - len(words))
            words = [cells[column] for column in columns] + cells[len(names) :]
            if not any(words):  # a spreadsheet's blank row may still have its number
                continue
            if labels and (label := cells[labels[0]]):
                sections.append(labelled.setdefault(label.lower(), Section(label, [])))
        question = tuple(filter(None, words))
        if len(question) != 4 or (columns and not all(words[:4])):
            raise table.error(row, f"4 words expected, {len(question)} found")
        if not sections:
            sections.append(Section(UNNAMED_SECTION, []))
        sections[-1].questions.append(question)
    if not any(section.questions for section in sections):
        raise ValueError(f"{table.name}: there are no analogy questions in the file")
    return list({id(section): section for section in sections}.values())


def _starts_section(row: Row) -> bool:
    """Return whether a row is a line `: name`, and not a question that starts with, say, `:-)`."""
    first, *rest = row.filled
    return first.startswith(":") and (len(rest) < 3 or bool(SECTION_MARK.match(first)))


def _split_heading(table: Table, first_mark: int) -> tuple[Row | None, list[Row]]:
    """Return the header and the data. `first_mark` is the line of the first `: name`, or 0."""
    rows = table.rows
    names = {tuple(row.cells) for row in rows[:3] if _names_words(row, rows)}

    def is_question(row: Row) -> bool:
        count = len(row.filled)
        has_all_words = count == 4 or (count > 4 and (row.separator != " " or bool(names)))
        return (has_all_words or 0 < first_mark < row.number) and tuple(row.cells) not in names

    def is_header(row: Row) -> bool:
        return tuple(row.cells) in names

    if first_mark:  # a title is then set apart from the data, however short it is
        titles = [row for row in rows if row.number < first_mark and not is_header(row)]
        if len(questions := list(filter(is_question, titles))) == 1:
            raise table.error(questions[0], "this line reads as a question, but is in no section")
        if not questions:
            table.report_titles(titles)
            table.rows = [row for row in rows if row.number > first_mark or is_header(row)]
    return table.split_heading(is_question, is_header)


def _names_words(row: Row, rows: list[Row]) -> bool:
    """Return whether a row is a header such as `word1 word2 word3 word4`, and not a question.

    A row whose cells are like those of the others is a question, as in a set of w1, w2 and so on.
    """
    names = list(map(str.lower, row.filled))
    labels = _section_columns(row)
    try:
        is_named = names == STARRED_NAMES or word_columns(row.cells, 4, labels) is not None
    except ValueError:  # it names only some of the words
        is_named = True
    if not is_named and labels and row.separator != " ":
        is_named = len(names) > 4 or sum(len(n) == 1 or n in SPELLED_NAMES for n in names) > 1
    if not is_named:
        return False
    others = (other for other in rows[-COMPARED_ROWS:] if other.cells != row.cells)
    stems = {cell.lower().rstrip(digits) for other in others for cell in other.cells}
    return 2 * sum(name.rstrip(digits) in stems for name in names) < len(names)


def _section_columns(header: Row) -> list[int]:
    return [at for at, name in enumerate(header.cells) if plain_name(name) in SECTION_NAMES]


def _question_columns(table: Table, header: Row, labels: list[int]) -> list[int]:
    try:
        found = word_columns(header.cells, 4, labels) if header.filled[1] != "a*" else None
    except ValueError as error:
        raise table.error(header, error) from None
    found = found or [at for at, name in enumerate(header.cells) if name and at not in labels]
    if len(found) != 4:
        raise table.error(header, "name the columns of the words word1 to word4")
    return found


def read_relations(
    files: list[Path], encoding: str = "utf-8", skip_rows: int = 0
) -> list[Relation]:
    """Read BATS's layout: a file is a relation, and a line is a word and `its/right/answers`."""
    tables = (Table(path, encoding, 2, None, skip_rows) for path in files)
    return [Relation(Path(table.name).stem, _relation_pairs(table)) for table in tables]


def _relation_pairs(table: Table) -> list[tuple[str, tuple[str, ...]]]:
    def is_header(row: Row) -> bool:
        return bool(RELATION_HEADER.fullmatch(" ".join(map(plain_name, row.filled))))

    # A lone word may be a pair that lacks its answer.
    _, rows = table.split_heading(lambda row: len(row.filled) < 3 and not is_header(row), is_header)
    if not rows:
        raise ValueError(f"{table.name}: there are no pairs in the file")
    pairs = []
    for row in rows:
        word, *rest = row.filled
        answers = tuple(filter(None, map(str.strip, "".join(rest).split("/"))))
        if len(rest) != 1 or not answers:
            raise table.error(row, "a word and its answers are expected")
        pairs.append((word, answers))
    listing = [row for row in rows if "/" in row.filled[0]]
    if 1 < len(listing) < len(rows) and all(len(answers) == 1 for _, answers in pairs):
        raise table.error(listing[0], "a word must come before its answers")
    return pairs


def read_rated_relations(paradigms: Path, ratings: list[Path]) -> list[RatedRelation]:
    """Read SemEval-2012's list of paradigms, and files named like `GoldRatings-10b.txt`."""
    examples = {}
    for line in filter(str.strip, read_text(paradigms, "utf-8").split("\n")):
        # The relation's own name, such as Object:Component, is not a paradigm.
        category, letter, _, _, listed = map(str.strip, line.split(",", 4))
        examples[category + letter] = re.findall(r"([\w-]+): ?([\w-]+)", listed)
    rated = {}
    for path in ratings:
        rated[path.stem.rpartition("-")[2]] = pairs = list[Pair]()
        for number, line in enumerate(map(str.strip, read_text(path, "utf-8").split("\n")), 1):
            if match := re.fullmatch(r'(-?[\d.]+)\s+"(.+):(.+)"', line):
                pairs.append(Pair(match[2], match[3], to_number(match[1])))
            elif line and not line.startswith("#"):
                raise ValueError(f'{path}, line {number}: a score and "a:b" are expected')
    return [RatedRelation(name, examples[name], rated[name]) for name in examples if name in rated]
