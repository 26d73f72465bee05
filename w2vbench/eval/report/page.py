"""The report as one HTML page, which runs no script and loads nothing."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

from w2vbench.eval.datasets.registry import REGISTRY
from w2vbench.eval.report import tables
from w2vbench.eval.report.plots import draw_all
from w2vbench.eval.report.tables import Table

if TYPE_CHECKING:
    from w2vbench.eval.report import Report

HEAD = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>w2vbench report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1a1a1a; background: white;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc; }
nav a { margin-right: 1rem; color: #0072b2; white-space: nowrap; }
figure, .table { margin: 1.2rem 0; overflow-x: auto; }
figcaption, caption, summary { font-weight: 600; text-align: left; }
details { margin: .6rem 0; }
summary { cursor: pointer; }
svg { width: 100%; min-width: 36rem; height: auto; }
table { border-collapse: collapse; font-size: 13px; width: 100%; }
caption { font-size: 15px; }
th, td { padding: .15rem .5rem; text-align: left; }
th { border-bottom: 1px solid #999; }
tbody tr:nth-child(odd) { background: #f5f5f5; }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.note { color: #555; font-size: 13px; margin: .2rem 0; }
</style>
</head>
"""


def page(report: "Report") -> str:
    """Return the HTML of a report."""
    evaluation, training = report.evaluation, report.training
    figures = {
        part: [_figure(title, svg) for title, svg in drawn]
        for part, drawn in draw_all(evaluation, training).items()
    }
    options = {name: vars(evaluation)[name] for name in ("restrict_vocab", "case_insensitive")}
    parts = {
        "Speed": [*figures["speed"], _table(tables.training_table(training))] if training else [],
        "Scores": [
            *_notes(tables.notes(evaluation)),
            *figures["scores"],
            *map(_table, tables.score_tables(evaluation)),
        ],
        "Comparisons": list(map(_table, tables.comparison_tables(evaluation))),
        "Sections": [*figures["sections"], *map(_folded, tables.section_tables(evaluation))],
        "Loss": figures["losses"],
        "Offsets": figures["offsets"],
        "Method": [
            _facts("Machine", report.machine),
            _facts("Settings", (training.settings if training else {}) | options),
            *_sources(score.set for score in evaluation.scores),
        ],
    }
    parts = {title: content for title, content in parts.items() if content}
    body = [
        "<h1>w2vbench report</h1>",
        "<p>" + "<br>".join(map(escape, report.summary())) + "</p>",
        "<nav>" + " ".join(f'<a href="#{title}">{title}</a>' for title in parts) + "</nav>",
    ]
    for title, content in parts.items():
        body += [f'<h2 id="{title}">{title}</h2>', *content]
    return HEAD + "\n".join(["<body>", *body, "</body>", "</html>", ""])


def _figure(title: str, svg: str) -> str:
    return f"<figure><figcaption>{escape(title)}</figcaption>{svg}</figure>"


def _notes(lines: Iterable[str]) -> list[str]:
    return [f'<p class="note">{escape(line)}</p>' for line in lines]


def _table(table: Table, has_caption: bool = True) -> str:
    def row(tag: str, cells: list[str]) -> str:
        kinds = [""] * table.text_columns + [' class="figure"'] * len(cells)
        marked = (
            f"<{tag}{k}>{escape(cell)}</{tag}>" for cell, k in zip(cells, kinds, strict=False)
        )
        return f"<tr>{''.join(marked)}</tr>\n"

    headings, *rows = table.rows
    caption = f"<caption>{escape(table.title)}</caption>" * has_caption
    return (
        f'<div class="table"><table>{caption}<thead>{row("th", headings)}</thead>'
        f"<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table></div>"
    ) + "".join(_notes(table.note.splitlines()))


def _folded(table: Table) -> str:
    return f"<details><summary>{escape(table.title)}</summary>{_table(table, False)}</details>"


def _facts(title: str, facts: Mapping[str, Any]) -> str:
    rows = [[name, str(value)] for name, value in facts.items()]
    return _table(Table(title, [["name", "value"], *rows], 2))


def _sources(names: Iterable[str]) -> list[str]:
    entries = [REGISTRY[name] for name in dict.fromkeys(names) if name in REGISTRY]
    rows = [[entry.name, entry.citation, entry.licence] for entry in entries]
    return [_table(Table("Data sets", [["set", "by", "licence"], *rows], 3))] if rows else []
