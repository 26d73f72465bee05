"""Times every feature beside its peer, and lists the cells from the lowest ratio up.

Exits with 1 if a cell is slower than gensim, if training that takes gensim over 5 s is below 3
times its speed, or if starting takes 10% longer.
"""

from __future__ import annotations

import argparse
import json
import logging
import math
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import matrix_cells
from matrix_cells import Cell, Inputs
from matrix_corpora import GCIDE, Texts
from timing import seconds

from w2vbench.eval.report import align
from w2vbench.eval.trainers.trial import describe_machine

GROUPS = {
    "training": matrix_cells.training_cells,
    "model": matrix_cells.model_cells,
    "commands": matrix_cells.command_cells,
    "vectors": matrix_cells.vector_cells,
    "starspace": matrix_cells.starspace_cells,
}
MIN_RATIOS: dict[str, Callable[[float], float]] = {  # given the peer's seconds
    "training": lambda seconds: 3 if seconds > 5 else 1,
    "usual": lambda seconds: 1,
    "start-up": lambda seconds: 1 / 1.1,
    "none": lambda seconds: 0,  # the peer is not gensim
}
TURNS = 3
ENOUGH_SECONDS = 1.5  # a side that has run this long in a cell gets no more turns
VERSION = 1


@dataclass
class Figures:
    rule: str
    peer: str  # its fastest mode
    peer_seconds: float
    seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def verdict(self) -> str:
        least = MIN_RATIOS[self.rule](self.peer_seconds)
        return f"BELOW {least:.2g}" if self.ratio < least else ""


def measure(cell: Cell, earlier: Figures | None, modes: str) -> Figures:
    peers, ours = cell.prepare()
    if earlier and modes != "all":
        peers = {earlier.peer: peers[earlier.peer]} if modes == "fastest" else {}
    enough = math.inf if cell.rule == "start-up" else ENOUGH_SECONDS
    own, *others = seconds(ours, *peers.values(), turns=TURNS, enough=enough)
    theirs = dict(zip(peers, others, strict=True))
    if earlier and not peers:
        theirs = {earlier.peer: earlier.peer_seconds}
    return Figures(cell.rule, *min(theirs.items(), key=lambda mode: mode[1]), own)


def read_results(path: Path | None) -> dict[str, Figures]:
    cells = json.loads(path.read_text())["cells"] if path and path.exists() else {}
    return {name: Figures(**figures) for name, figures in cells.items()}


def write_results(path: Path, results: dict[str, Figures]) -> None:
    cells = ",\n".join(
        f"  {json.dumps(name)}: {json.dumps(asdict(figures))}"
        for name, figures in by_ratio(results)
    )
    head = f'"version": {VERSION},\n "machine": {json.dumps(describe_machine())}'
    path.write_text(f'{{\n {head},\n "cells": {{\n{cells}\n }}\n}}\n')


def by_ratio(results: dict[str, Figures]) -> list[tuple[str, Figures]]:
    return sorted(results.items(), key=lambda cell: cell[1].ratio)


def table(results: dict[str, Figures]) -> str:
    rows = [
        [
            name,
            it.peer,
            f"{it.peer_seconds:.3g}",
            f"{it.seconds:.3g}",
            f"{it.ratio:.2f}",
            it.verdict,
        ]
        for name, it in by_ratio(results)
    ]
    return align([["cell", "peer", "its seconds", "ours", "ratio", ""], *rows], 2)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--groups", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    add("--only", default="", metavar="PATTERN", help="of the names of the cells to time")
    add("--list", action="store_true", help="name the cells, and time none")
    add("--results", type=Path, metavar="FILE", help="a JSON file to update")
    add(
        "--peer-modes",
        choices=["all", "fastest", "none"],
        default="all",
        help="to time, for cells that the results have; with none, the stored time counts",
    )
    add("--dictionary", type=Path, default=GCIDE, metavar="FILE", help="dict-gcide's text")
    add("--vectors", type=int, nargs=2, action="append", metavar=("COUNT", "SIZE"))
    add("--starspace-data", type=Path, metavar="FOLDER", help="of agnews.train and the others")
    add("--original", metavar="PROGRAM", help="a build of the original StarSpace")
    add("--fasttext", metavar="PROGRAM")
    return parser


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if not arguments.dictionary.is_file():
        parser.error(f"there is no {arguments.dictionary}; install dict-gcide, or use --dictionary")
    results, timed = read_results(arguments.results), {}
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(
            Texts(arguments.dictionary, Path(scratch)),
            Path(scratch),
            arguments.vectors or [[20_000, 100]],
            arguments.starspace_data,
            arguments.original,
            arguments.fasttext,
        )
        cells = (cell for group in arguments.groups for cell in GROUPS[group](inputs))
        for cell in (cell for cell in cells if re.search(arguments.only, cell.name)):
            print(cell.name, file=sys.stdout if arguments.list else sys.stderr, flush=True)
            if not arguments.list:
                figures = measure(cell, results.get(cell.name), arguments.peer_modes)
                results[cell.name] = timed[cell.name] = figures
                if arguments.results:
                    write_results(arguments.results, results)
    if arguments.list:
        return 0
    if not timed:
        parser.error("no cell was chosen; --list names them")
    print(table(timed))
    return any(figures.verdict for figures in timed.values())


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    sys.exit(main())
