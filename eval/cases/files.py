"""Reading and writing vectors, and reading evaluation sets."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from programs import run
from timing import Call

from cases.case import Calls, Case, Inputs, Rule, agree, beside_gensim
from cases.vectors import PAIRS, QUESTIONS, make_vectors
from w2vbench.scoring.analogy_files import read_analogies, read_rated_relations, read_relations
from w2vbench.scoring.pair_files import read_pairs

SUFFIXES = {"text": "txt", "binary": "bin", "gensim's format": "kv"}


def cases(inputs: Inputs) -> Iterator[Case]:
    for count, dim in inputs.vector_shapes:
        folder = Path(tempfile.mkdtemp(dir=inputs.folder))
        for name, rule, prepare in _vector_files(folder, *make_vectors(count, dim)):
            yield Case(f"{count:,} x {dim}: {name}", rule, prepare)
    yield from _set_files(inputs.folder)


def _vector_files(folder: Path, theirs: Any, ours: Any) -> Iterator[Case]:
    formats: dict[str, tuple[Callable[[Any, str], object], Callable[[Any, str], object]]] = {
        "text": (
            lambda kv, path: kv.save_word2vec_format(path),
            lambda kv, path: kv.load_word2vec_format(path),
        ),
        "binary": (
            lambda kv, path: kv.save_word2vec_format(path, binary=True),
            lambda kv, path: kv.load_word2vec_format(path, binary=True),
        ),
        "gensim's format": (lambda kv, path: kv.save(path), lambda kv, path: kv.load(path)),
    }

    def save(kind: str, kv: Any) -> str:
        # Each library has its own file, since gensim's would replace one that we flushed to disk.
        formats[kind][0](kv, path := str(folder / f"{id(kv)}.{SUFFIXES[kind]}"))
        return path

    saved = cache(lambda kind: save(kind, ours))

    def loading(kind: str, load: Callable[[Any, str], object] | None = None) -> Calls:
        path, read = saved(kind), load or formats[kind][1]
        return beside_gensim(lambda kv: read(kv, path), theirs, ours)

    def saving(kind: str, peers: dict[str, Call]) -> Calls:
        def is_right(path: str) -> bool:
            return agree(formats[kind][1](theirs, path), ours)

        return Calls(peers, partial(save, kind, ours), is_right)

    def save_durably() -> None:
        """Do what our `save` does beyond gensim's: flush new files, and rename them."""
        theirs.save(str(folder / "new.kv"))
        for path in list(folder.glob("new.kv*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            path.replace(folder / path.name.replace("new", "safe"))

    def safetensors(is_saving: bool) -> Calls:
        ours.save_safetensors(path := str(folder / "a.safetensors"))
        peer = save_durably if is_saving else partial(theirs.load, save("gensim's format", theirs))
        return Calls(
            {"gensim, in its own format": peer},
            partial(ours.save_safetensors if is_saving else ours.load_safetensors, path),
            lambda _: agree(ours.load_safetensors(path), ours),
        )

    def command(name: str, last: str, ending: str, is_right: Callable[[str], object]) -> Calls:
        script = "import sys; from gensim.models import KeyedVectors; _, path, last = sys.argv; "
        script += f"kv = KeyedVectors.load_word2vec_format(path, binary=True); {ending}"
        python, path = partial(run, sys.executable), saved("binary")
        return Calls(
            {"gensim": partial(python, "-c", script, path, last)},
            partial(python, "-m", "w2vbench", name, path, last),
            is_right,
        )

    for kind in formats:
        is_pickle = kind == "gensim's format"
        rule: Rule = "level" if is_pickle else "usual"
        peers: dict[str, Call] = {"gensim": partial(save, kind, theirs)}
        if is_pickle:
            peers = {"gensim, with fsync and rename": save_durably}
        yield Case(f"load {kind}", rule, partial(loading, kind))
        yield Case(f"save {kind}", rule, partial(saving, kind, peers))
    mapped = partial(loading, "gensim's format", lambda kv, path: kv.load(path, mmap="r"))
    yield Case("load gensim's format, mmap", "level", mapped)
    yield Case("load safetensors", "none", partial(safetensors, False))
    yield Case("save safetensors", "none", partial(safetensors, True))
    key, text = ours.index_to_key[0], str(folder / "converted.txt")
    query = partial(command, "query", key, "print(kv.most_similar(last))")
    yield Case(
        "command: query",
        "usual",
        partial(query, lambda printed: theirs.most_similar(key)[0][0] in printed),
    )
    convert = partial(command, "convert", text, "kv.save_word2vec_format(last)")
    yield Case(
        "command: convert",
        "usual",
        partial(convert, lambda _: agree(ours.load_word2vec_format(text), ours)),
    )


def _set_files(folder: Path) -> Iterator[Case]:
    """Yield the readers of evaluation sets, each beside splitting the file into words."""
    (relations := folder / "relations.txt").write_text("word\tsome/right/answers\n" * 2000)
    (paradigms := folder / "paradigms.txt").write_text("1, a, KIND, Name, flower:tulip")
    (ratings := folder / "GoldRatings-1a.txt").write_text(' 12.0 "tool:saw"\n' * 2000)
    readers: list[tuple[str, Path, Callable[[Path], Any], int]] = [
        ("pairs", Path(PAIRS), read_pairs, 999),
        ("analogies", Path(QUESTIONS), read_analogies, 14),
        ("relations", relations, lambda path: read_relations([path])[0].pairs, 2000),
        ("ratings", ratings, lambda path: read_rated_relations(paradigms, [path])[0].pairs, 2000),
    ]

    def calls(path: Path, read: Callable[[Path], Any], count: int) -> Calls:
        peer: dict[str, Call] = {"str.split": lambda: path.read_text().split()}
        return Calls(peer, partial(read, path), lambda found: len(found) == count)

    for name, path, read, count in readers:
        yield Case(f"read {name}", "none", partial(calls, path, read, count))
