"""Writes the original's `predictionFile`: a pair of each example, and its best candidates."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from w2vbench.io.atomic import write_file
from w2vbench.io.files import FilePath, open_file
from w2vbench.starspace.ranking import RankingEvaluator
from w2vbench.starspace.space import Side, side_totals
from w2vbench.starspace.tokens import Role


def write_predictions(
    path: FilePath, evaluator: RankingEvaluator, k: int, exclude_query: bool, shown: Sequence[str]
) -> None:
    """Write each example's best `k` candidates. `shown` has the text for each candidate."""
    with write_file(path) as file:
        for number, entry in enumerate(_entries(evaluator, k, exclude_query, shown)):
            file.write(f"Example {number}:\n{entry}\n".encode())


def holds_predictions(path: FilePath) -> bool:
    """Tell whether a file starts as a prediction file does."""
    with open_file(path) as file:
        return re.match(rb"Example #?0:", file.read(16)) is not None


def _entries(
    evaluator: RankingEvaluator, k: int, exclude_query: bool, shown: Sequence[str]
) -> Iterator[str]:
    tokens, bags = evaluator.parsed.tokens, evaluator.parsed.examples.bags
    prefix, label_starts = evaluator.settings.label_prefix, evaluator.examples.label_starts
    names = [
        f"{prefix * (role == Role.LABEL)}{name}"
        for name, role in zip(tokens.names, tokens.roles.tolist(), strict=True)
    ]

    def text(spans: list[list[int]]) -> str:
        return " ".join(names[i] for start, stop in spans for i in bags.ids[start:stop].tolist())

    for pairs, owners in evaluator.pairs(1):
        sides = pairs[:, Side.QUERY]
        queries = evaluator.embed(sides, Side.QUERY)
        own_scores = (queries * evaluator.embed(pairs[:, Side.TARGET], Side.TARGET)).sum(axis=1)
        is_outsider = (
            evaluator.candidates.find(side_totals(evaluator.keys, pairs[:, Side.TARGET])) < 0
        )
        hidden = evaluator.bag_rows if exclude_query else None
        rows, scores = evaluator.candidates.best(queries, k, hidden, sides[:, 1:])
        for i, owner in enumerate(owners.tolist()):
            query, target = map(text, bags.starts[pairs[i]].tolist())
            labels = np.arange(label_starts[owner], label_starts[owner + 1])
            in_query = ((sides[i, :, :1] <= labels) & (labels < sides[i, :, 1:])).any(axis=0)
            true_rows = set(evaluator.bag_rows[labels[~in_query]].tolist())
            hits = [
                (score, row in true_rows, shown[row])
                for row, score in zip(rows[i].tolist(), scores[i].tolist(), strict=True)
                if row >= 0
            ]
            if is_outsider[i]:
                hits = sorted(
                    [*hits, (float(own_scores[i]), True, target)], key=lambda hit: -hit[0]
                )
            lines = (
                f"({'++' if true else '--'}) [{s:.6g}]\t{name} \n" for s, true, name in hits[:k]
            )
            # The spaces before the line ends are the original's.
            yield f"LHS:\n{query} \nRHS: \n{target} \nPredictions: \n{''.join(lines)}"
