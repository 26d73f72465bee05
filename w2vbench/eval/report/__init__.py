"""Presents results as text, JSON, CSV, Markdown and HTML."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from w2vbench.eval import _PickledByName
from w2vbench.eval.evaluation import Evaluation
from w2vbench.eval.report.tables import (
    Table,
    comparison_tables,
    notes,
    score_tables,
    section_tables,
    training_table,
)
from w2vbench.eval.trainers.runner import Training
from w2vbench.eval.trainers.trial import describe_machine
from w2vbench.io.files import FilePath, open_text

JSON_VERSION = 1
CSV_COLUMNS = (
    *("model", "set", "task", "method", "scope", "section", "value", "low", "high", "spread"),
    *("known", "total", "reference", "difference", "difference_low", "difference_high"),
    *("p_value", "verdict"),
)
REPORT_STARTS = {
    "json": re.compile(r'(?s)\{\s*"(version|corpus)":.*"machine": \{\s*"processor"'),
    "csv": re.compile(",".join(CSV_COLUMNS[:5])),
    "markdown": re.compile(r".*: [\d,]+ words( of size \d+\.\n|\. w2vbench )"),
    "html": re.compile(r"(?s).*<title>w2vbench report</title>"),
}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass
class Report(_PickledByName):
    """Presents results as text, Markdown, JSON, CSV or HTML.

    Parameters
    ----------
    evaluation : Evaluation
        The scores.
    training : Training, optional
        The timings from `train`, if the models were trained by it.
    machine : dict, optional
        The processor and the versions; by default this machine's.
    """

    evaluation: Evaluation
    training: Training | None = None
    machine: dict[str, Any] = field(default_factory=describe_machine)

    def summary(self) -> list[str]:
        """Return the lines that say what was measured."""
        versions = "w2vbench {w2vbench} ({simd}), gensim {gensim}.".format_map(self.machine)
        if self.training is None:
            models = self.evaluation.models
            return [f"{m.name}: {m.words:,} words of size {m.vector_size}." for m in models]
        words = {run.corpus: run.measurement.corpus_words for run in self.training.results}
        return [
            " ".join(f"{corpus}: {count:,} words." for corpus, count in words.items())
            + f" {versions}",
            " ".join(f"{name}={value}" for name, value in self.training.settings.items()),
        ]

    def tables(self, sections: bool = False) -> Iterator[Table]:
        """Yield the report's tables: the timings, the scores and the comparisons.

        Parameters
        ----------
        sections : bool, default=False
            Add the score on each section of the analogy sets.

        Yields
        ------
        Table
        """
        if self.training:
            yield training_table(self.training)
        yield from score_tables(self.evaluation)
        if sections:
            yield from section_tables(self.evaluation)
        yield from comparison_tables(self.evaluation)

    def as_text(self, sections: bool = False) -> str:
        """Return the report as plain text, with aligned columns.

        Parameters
        ----------
        sections : bool, default=False
            Add the score on each section of the analogy sets.

        Returns
        -------
        str
        """
        parts = ["\n".join(self.summary())]
        for table in self.tables(sections):
            parts.append(f"{table.title}\n{align(table.rows, table.text_columns)}")
            parts += [table.note] * bool(table.note)
        return "\n\n".join([*parts, "\n".join(notes(self.evaluation))])

    def as_markdown(self, sections: bool = False) -> str:
        """Return the report as Markdown.

        Parameters
        ----------
        sections : bool, default=False
            Add the score on each section of the analogy sets.

        Returns
        -------
        str
        """
        parts = list(map(_markdown_text, self.summary()))
        for table in self.tables(sections):
            headings, *rows = ([_markdown_text(cell) for cell in row] for row in table.rows)
            rules = ["---" if n < table.text_columns else "--:" for n in range(len(headings))]
            lines = [f"| {' | '.join(row)} |" for row in (headings, rules, *rows)]
            parts += [f"### {_markdown_text(table.title)}", "\n".join(lines)]
            parts += map(_markdown_text, table.note.splitlines())
        return "\n\n".join([*parts, *map(_markdown_text, notes(self.evaluation))]) + "\n"

    def as_json(self) -> str:
        """Return all of the report's figures as JSON."""
        report: dict[str, Any] = {"version": JSON_VERSION, "machine": self.machine}
        if self.training:
            report |= {"corpus": self.training.corpus, "settings": self.training.settings}
            report["results"] = [{"name": r.name, **asdict(r)} for r in self.training.results]
        return json.dumps(report | {"evaluation": asdict(self.evaluation)}, indent=2) + "\n"

    def as_csv(self) -> str:
        """Return a row for each figure: of each training run, each score and each section."""
        text = io.StringIO()
        writer = csv.DictWriter(text, CSV_COLUMNS, extrasaction="ignore")
        writer.writeheader()
        for record in self._records():
            writer.writerow({column: _csv_cell(value) for column, value in record.items()})
        return text.getvalue()

    def _records(self) -> Iterator[dict[str, Any]]:
        for run in self.training.results if self.training else []:
            figures = vars(run) | vars(run.measurement)
            seed = f"seed {run.settings['seed']}"
            labels = {"model": run.name, "task": "training", "scope": run.source, "section": seed}
            for method in ("seconds", "words_per_second", "speed_up", "peak_bytes"):
                yield labels | {"method": method, "value": figures[method]}
        tests = {
            (c.model, c.set, c.task, c.method, c.scope): c for c in self.evaluation.comparisons
        }
        for score in self.evaluation.scores:
            key = score.model, score.set, score.task, score.method, score.scope
            labels = dict(zip(CSV_COLUMNS, key, strict=False))
            record = vars(score) | dict(zip(("low", "high"), score.interval or (), strict=False))
            if test := tests.get(key):
                ends = zip(("difference_low", "difference_high"), test.interval or (), strict=False)
                record |= vars(test) | dict(ends)
            yield record
            for name, part in score.sections.items():
                yield labels | {"section": name} | vars(part)

    def as_html(self) -> str:
        """Return the report as one HTML page, with plots. This needs the extra `html`."""
        from w2vbench.eval.report.page import page  # needs the extra `html`

        return page(self)


def holds_report(kind: str, path: FilePath) -> bool:
    """Tell whether a file starts as a report of this kind does: json, csv, markdown or html."""
    with open_text(path, "utf-8") as file:
        return REPORT_STARTS[kind].match(file.read(1000)) is not None


def align(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """Return rows as aligned text, with the first `text_columns` flush left and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )


def _markdown_text(text: str) -> str:
    """Return text on one line, with its Markdown syntax escaped."""
    # Brackets around an interval make no link, so only those before a target are escaped.
    marked = re.sub(r"[\\`*_|<>&~$#!]|\](?=[(:\[])", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^[-+](?= )", r"\\\g<0>", marked)


def _csv_cell(value: Any) -> Any:
    """Return a value, with a `'` before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
