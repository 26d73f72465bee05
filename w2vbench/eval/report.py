"""Presents results as a table, and as JSON."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import w2vbench
from w2vbench.backends.machine import simd_level, usable_cores
from w2vbench.eval.comparison import Result
from w2vbench.eval.quality import Score

HEADINGS = (
    *("model", "trainer", "seconds", "words/s", "speed-up", "peak MB"),
    *("WordSim-353", "SimLex-999", "analogy"),
)
TEXT_COLUMNS = 2
NOTES = (
    "Seconds run from text file to vectors. Speed-up is over gensim's faster run.\n"
    "Scores are Spearman's correlation and accuracy, with the share of items covered in brackets."
)
SKIPPED_NOTE = "* This run skipped part of the text, so speed-ups are not taken from it."


def describe_machine() -> dict[str, Any]:
    return {
        "architecture": platform.machine(),
        "cores": usable_cores(),
        "simd": simd_level(),
        "python": platform.python_version(),
        "w2vbench": w2vbench.__version__,
        **{package: version(package) for package in ("gensim", "numpy", "scipy")},
    }


def as_table(corpus: str, settings: dict[str, Any], results: Sequence[Result]) -> str:
    machine = describe_machine()
    lines = [
        f"{corpus}: {results[0].measurement.corpus_words:,} words. "
        f"w2vbench {machine['w2vbench']} ({machine['simd']}), gensim {machine['gensim']}.",
        " ".join(f"{name}={value}" for name, value in settings.items()),
        "",
        align([HEADINGS, *map(_cells, results)], TEXT_COLUMNS),
        "",
        NOTES,
    ]
    if any(result.skipped_text for result in results):
        lines.append(SKIPPED_NOTE)
    return "\n".join(lines)


def align(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """Lay out cells with the first columns flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )


def _cells(result: Result) -> list[str]:
    return [
        result.model,
        f"{result.library}, {result.source}" + "*" * result.skipped_text,
        f"{result.measurement.seconds:.2f}",
        f"{result.words_per_second:,.0f}",
        f"{result.speed_up:.1f}x",
        f"{result.measurement.peak_bytes / 1e6:,.0f}",
        _score(result.scores["wordsim353"], ".3f"),
        _score(result.scores["simlex999"], ".3f"),
        _score(result.scores["analogy"], ".1%"),
    ]


def _score(score: Score, layout: str) -> str:
    value = "-" if score.value is None else format(score.value, layout)
    return f"{value} ({score.known / score.total:.0%})"


def as_json(corpus: str, settings: dict[str, Any], results: Sequence[Result]) -> str:
    report = {
        "corpus": corpus,
        "settings": settings,
        "machine": describe_machine(),
        "results": list(map(asdict, results)),
    }
    return json.dumps(report, indent=2) + "\n"
