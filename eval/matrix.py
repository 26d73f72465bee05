"""Times every feature beside its peer, and lists the cases from the lowest ratio up.

Exits with 1 if a case is slower than gensim, if training that takes gensim over 5 s is below 3
times its speed, or if starting takes 10% longer. Calls of under a millisecond, and saving and
loading gensim's format, may take 20% longer.
"""

from __future__ import annotations

import argparse
import json
import logging
import math
import re
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from cases import GROUPS
from cases.case import Case, Inputs, Rule
from cases.corpora import GCIDE, Texts
from timing import seconds

from w2vbench.eval.report import align
from w2vbench.eval.trainers.trial import describe_machine

REPEATS = 3
ENOUGH_SECONDS = 1.5  # a side that has run this long in a case is not repeated
VERSION = 1


@dataclass
class Figures:
    rule: Rule
    peer: str  # its fastest mode
    peer_seconds: float
    seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def verdict(self) -> str:
        least = min_ratio(self.rule, self.peer_seconds)
        return f"BELOW {least:.2g}" if self.ratio < least else ""


def min_ratio(rule: Rule, peer_seconds: float) -> float:
    """Return the lowest ratio of the peer's time over ours that a case may have."""
    if rule == "none":  # the peer is not gensim, or does other work
        return 0
    if rule == "start-up":
        return 1 / 1.1
    if rule == "level" or peer_seconds < 1e-3:
        return 1 / 1.2
    return 3 if rule == "training" and peer_seconds > 5 else 1


def measure(case: Case, earlier: Figures | None, modes: str) -> Figures:
    """Time a case. `modes` says which of the peer's to time again, if it has `earlier` figures."""
    peers, ours, _, scale = case.prepare()
    if earlier and modes != "all":
        peers = {earlier.peer: peers[earlier.peer]} if modes == "fastest" else {}
    enough = math.inf if case.rule == "start-up" else ENOUGH_SECONDS
    own, *others = seconds(ours, *peers.values(), repeats=REPEATS, enough=enough)
    theirs = {mode: scale * time for mode, time in zip(peers, others, strict=True)}
    if earlier and not peers:
        theirs = {earlier.peer: earlier.peer_seconds}
    return Figures(case.rule, *min(theirs.items(), key=lambda mode: mode[1]), own)


def read_results(path: Path | None) -> dict[str, Figures]:
    cases = json.loads(path.read_text())["cases"] if path and path.exists() else {}
    return {name: Figures(**figures) for name, figures in cases.items()}


def write_results(path: Path, results: dict[str, Figures]) -> None:
    cases = ",\n".join(
        f"  {json.dumps(name)}: {json.dumps(asdict(figures))}"
        for name, figures in by_ratio(results)
    )
    head = f'"version": {VERSION},\n "machine": {json.dumps(describe_machine())}'
    path.write_text(f'{{\n {head},\n "cases": {{\n{cases}\n }}\n}}\n')


def by_ratio(results: dict[str, Figures]) -> list[tuple[str, Figures]]:
    return sorted(results.items(), key=lambda case: case[1].ratio)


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
    return align([["case", "peer", "its seconds", "ours", "ratio", ""], *rows], 2)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--groups", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    add("--only", default="", metavar="PATTERN", help="of the names of the cases to time")
    add("--list", action="store_true", help="name the cases, and time none")
    add("--results", type=Path, metavar="FILE", help="a JSON file to update")
    add(
        "--peer-modes",
        choices=["all", "fastest", "none"],
        default="all",
        help="to time, for cases that the results have; with none, the stored time counts",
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
        cases = (case for group in arguments.groups for case in GROUPS[group](inputs))
        for case in (case for case in cases if re.search(arguments.only, case.name)):
            print(case.name, file=sys.stdout if arguments.list else sys.stderr, flush=True)
            if not arguments.list:
                figures = measure(case, results.get(case.name), arguments.peer_modes)
                results[case.name] = timed[case.name] = figures
                if arguments.results:
                    write_results(arguments.results, results)
    if arguments.list:
        return 0
    if not timed:
        parser.error("no case was chosen; --list names them")
    print(table(timed))
    return any(figures.verdict for figures in timed.values())


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    sys.exit(main())
