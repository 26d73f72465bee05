"""`Task`: a kind of pair to learn, and its examples."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral
from typing import Any

from w2vbench.io.files import FilePath

Name = str | int
Text = str | Sequence[Name] | Mapping[Any, float]

FILE_FORMATS = ("fastText", "labelDoc")


class Kind(IntEnum):
    """The original's training modes, as cython_kernels/starspace/pairs.pxd numbers them."""

    CLASSIFICATION = 0
    RECOMMENDATION = 1
    ARTICLE = 2
    SENTENCE = 3
    LINK = 4
    WORDS = 5


KINDS = {kind.name.lower(): kind for kind in Kind} | {"tagging": Kind.CLASSIFICATION}


@dataclass(frozen=True, eq=False)
class Task:
    """A kind of pair for `StarSpace` to learn, with examples from files or from lists.

    Give either `file`, or lists that have one item for each example.

    Parameters
    ----------
    kind : str, default="classification"
        What makes a query and its target: "classification" (or "tagging"), "recommendation",
        "article", "sentence", "link" or "words".
    file : path, or list of paths, optional
        Text with one example a line, compressed or not.
    file_format : {"fastText", "labelDoc"}, default="fastText"
        In the first, tokens with the label prefix are labels. In the second, tabs separate
        documents, which act as labels.
    encoding : str, default="utf-8"
        The encoding of the text.
    texts : iterable of texts, optional
        Each example's words: a string, a list of tokens, or a dict of tokens and their weights.
    labels : iterable, optional
        Each example's label, or a list of its labels.
    documents : iterable of lists of texts, optional
        In place of `labels`: for each example, texts that act as its labels.
    example_weights : iterable of float, optional
        Each example's weight.
    weight : float, default=1.0
        The weight of the whole task, when several are trained together.
    """

    kind: str = "classification"
    file: FilePath | Sequence[FilePath] | None = None
    file_format: str = "fastText"
    encoding: str = "utf-8"
    texts: Iterable[Text] | None = None
    labels: Iterable[Name | Iterable[Name]] | None = None
    documents: Iterable[Iterable[Text]] | None = None
    example_weights: Iterable[float] | None = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r:.60}")
        if self.file_format not in FILE_FORMATS:
            raise ValueError(
                f"the file format must be {' or '.join(FILE_FORMATS)}, not {self.file_format!r}"
            )
        if not 0 <= self.weight < math.inf:
            raise ValueError(f"a task's weight must be 0 or more, not {self.weight}")
        has_lists = any(given is not None for given in (self.texts, self.labels, self.documents))
        if has_lists == (self.file is not None):
            raise ValueError("a task needs either a file, or lists of texts, labels or documents")
        if self.labels is not None and self.documents is not None:
            raise ValueError("documents act as labels, so a task cannot have both")
        if self.file is not None and self.example_weights is not None:
            raise ValueError("in a file, `__weight__:2` gives an example's weight")

    @classmethod
    def from_triples(cls, triples: Iterable[Sequence[Name]], weight: float = 1.0) -> Task:
        """Return the task of completing a knowledge graph: each triple's tail, and also its head.

        Parameters
        ----------
        triples : iterable of (head, relation, tail), or DataFrame
            The edges of the graph.
        weight : float, default=1.0
            The weight of the task, when several are trained together.

        Returns
        -------
        Task

        Raises
        ------
        ValueError
            If an integer names both a relation and an entity.
        """
        texts: list[Text] = []
        labels: list[Name] = []
        relations: set[Name] = set()
        if hasattr(triples, "itertuples"):  # a data frame would give the names of its columns
            triples = triples.itertuples(index=False)
        for head, relation, tail in triples:
            relations.add(relation)
            texts += [head, relation], [tail, f"REVERSE_{relation}"]
            labels += tail, head
        for both in relations.intersection(labels):
            if isinstance(both, Integral):
                raise ValueError(
                    f"{both} numbers both a relation and an entity, which would share a row; "
                    f"give the relations names, such as 'r{both}'"
                )
        return cls(texts=texts, labels=labels, weight=weight)

    @property
    def paths(self) -> tuple[FilePath, ...]:
        """The task's files. There are none if its examples are lists."""
        if self.file is None:
            return ()
        return (self.file,) if isinstance(self.file, (str, os.PathLike)) else tuple(self.file)
