"""Models in safetensors files, and in the original's .tsv. docs/starspace.md gives the layouts."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._bags import starting_with
from w2vbench._runtime.arrays import Floats
from w2vbench.io.atomic import write_file
from w2vbench.io.files import FilePath, Readable, name_of
from w2vbench.io.safetensors_file import (
    DAMAGE,
    format_in,
    from_json,
    read_tensors,
    to_json,
    write_tensors,
)
from w2vbench.io.word2vec_reader import ReadOptions, read_word2vec
from w2vbench.io.word2vec_writer import word2vec_records
from w2vbench.starspace.dictionary import Dictionary
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import EmbeddingTables, Side
from w2vbench.starspace.tasks import FILE_FORMATS, KINDS
from w2vbench.starspace.tokens import plain_names

FORMAT = "w2vbench.StarSpace"
VERSION = 1
ORIGINAL_MAGIC = b"STARSPACE-"
TABLE_NAMES = ("table", "target_table")
SEPARATOR = re.compile(r"[ \t\r\n]")  # what no token of a .tsv model may hold
CHECKED_ROWS = 1000  # the rows that `holds_tsv` reads

Tensors = dict[str, NDArray[Any]]


class Saved(NamedTuple):
    """The state of a model that is saved. An untrained model, which has no rows, only pickles."""

    embeddings: EmbeddingTables | None
    settings: Settings
    kinds: list[str]
    file_format: str


def write_model(path: FilePath, model: Saved) -> None:
    """Write a trained model to a safetensors file."""
    write_tensors(path, to_tensors(model), FORMAT, VERSION)


def read_model(source: Readable) -> Saved:
    """Read and check what `write_model` wrote."""
    try:
        tensors = read_tensors(source, FORMAT, VERSION, "StarSpace.save")
        if TABLE_NAMES[0] not in tensors:
            raise ValueError("it has no table")
        return from_tensors(tensors)
    except DAMAGE as error:
        raise ValueError(f"{name_of(source)}: not a whole StarSpace model: {error}") from error


def holds_model(path: FilePath) -> bool:
    """Tell whether a file is a StarSpace model: ours, or the original's binary one."""
    with open(path, "rb") as file:
        return file.read(len(ORIGINAL_MAGIC)) == ORIGINAL_MAGIC or format_in(path) == FORMAT


def holds_tsv(path: FilePath) -> bool:
    """Tell whether a file is a .tsv model. If a column has only integers, it is another table."""
    options = ReadOptions(encoding="latin-1", limit=CHECKED_ROWS, no_header=True)
    keys, _, vectors = read_word2vec(path, options)
    return not (any(map(SEPARATOR.search, keys)) or (vectors % 1 == 0).all(axis=0).any())


def to_tensors(model: Saved) -> Tensors:
    """Return a model's state as named arrays, which both its file and its pickle hold."""
    embeddings, values = model.embeddings, asdict(model.settings)
    if math.isinf(values["max_seconds"]):  # JSON has no infinity, and it is the default
        del values["max_seconds"]
    tensors: Tensors = {
        "settings": to_json(list(values.items())),
        "kinds": to_json(model.kinds),
        "file_format": to_json([model.file_format]),
    }
    if embeddings is not None:
        embeddings.check_finite()  # `from_tensors` would refuse the result otherwise
        dictionary = embeddings.dictionary
        tensors["words"], tensors["labels"] = to_json(dictionary.words), to_json(dictionary.labels)
        tensors["buckets"] = dictionary.buckets
        for name, table in zip(TABLE_NAMES, embeddings.tables, strict=False):
            tensors[name] = table[:, : embeddings.dim + len(Side)]
    return tensors


def from_tensors(tensors: Tensors) -> Saved:
    """Check what `to_tensors` returned, and rebuild the model's state from it."""
    settings = Settings(**dict(from_json(tensors["settings"]))).checked()
    kinds, (file_format,) = from_json(tensors["kinds"]), from_json(tensors["file_format"])
    if not set(kinds) <= set(KINDS) or file_format not in FILE_FORMATS:
        raise ValueError("a kind of task or a file format is unknown")
    if TABLE_NAMES[0] not in tensors:
        return Saved(None, settings, kinds, file_format)
    words, labels = (plain_names(from_json(tensors[name]), "key") for name in ("words", "labels"))
    buckets = tensors["buckets"]
    if buckets.dtype != np.uint32 or buckets.ndim != 1 or (buckets >= settings.buckets).any():
        raise ValueError("its n-gram buckets are out of range")
    dictionary = Dictionary(words, labels, buckets, settings.buckets)
    tables = [tensors[name] for name in TABLE_NAMES[: 1 if settings.share_table else 2]]
    for table in tables:
        if table.shape != (len(dictionary), settings.dim + len(Side)):
            raise ValueError("its rows do not fit its dictionary")
        if not np.isfinite(table).all():
            raise ValueError("a value is not finite")
    return Saved(EmbeddingTables.of(dictionary, settings.dim, tables), settings, kinds, file_format)


def write_tsv(path: FilePath, embeddings: EmbeddingTables, label_side: Side, prefix: str) -> None:
    """Write the words as queries, and the labels with their prefix as `label_side`."""
    dictionary = embeddings.dictionary
    words, labels = list(map(str, dictionary.words)), [f"{prefix}{n}" for n in dictionary.labels]
    keys = words + labels
    if SEPARATOR.search("".join(keys)):
        bad = next(filter(SEPARATOR.search, keys))
        raise ValueError(f"a .tsv model cannot hold the token {bad!r}; use `save`")
    for word in compress(words, starting_with(words, prefix).tolist()):
        raise ValueError(f"a .tsv model would take the word {word!r} for a label; use `save`")
    has_numbers = int in map(type, chain(dictionary.words, dictionary.labels))
    if has_numbers and len(set(keys)) < len(keys):
        ((bad, _),) = Counter(keys).most_common(1)
        raise ValueError(f"a .tsv model cannot tell {bad!r} from the number; use `save`")
    with write_file(path) as file:
        for part, rows, side in (
            (words, dictionary.word_rows, Side.QUERY),
            (labels, dictionary.label_rows, label_side),
        ):
            vectors = np.ascontiguousarray(embeddings.vectors(side)[rows])
            for block in word2vec_records(part, vectors, np.arange(len(part)), False, "\t"):
                file.write(block)


def embeddings_of_vectors(
    keys: Sequence[Any], vectors: Floats, settings: Settings
) -> EmbeddingTables:
    """Return tables with these vectors. Keys with the label prefix are labels, the rest words."""
    names, prefix = plain_names(keys, "key"), settings.label_prefix
    if not np.isfinite(vectors).all():
        raise ValueError("a value of the vectors is not finite")
    is_label = starting_with(names, prefix)
    dictionary = Dictionary(
        list(compress(names, (~is_label).tolist())),
        [name[len(prefix) :] for name in compress(names, is_label.tolist())],
    )
    is_in_order = not is_label[: len(dictionary.words)].any()
    rows = vectors if is_in_order else vectors[np.argsort(is_label, kind="stable")]
    return EmbeddingTables.of(dictionary, settings.dim, [rows] * (1 if settings.share_table else 2))
