"""Verifies the GPU path: runs its tests on the gpu, and holds its speed and quality to targets."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import gensim.models
from parity_cases import cases
from timing import seconds
from trainer_speed import write_start

from w2vbench import Word2Vec
from w2vbench._runtime.machine import usable_cores
from w2vbench.backends.cuda.device import cupy
from w2vbench.backends.devices import check_device
from w2vbench.eval.report import align
from w2vbench.eval.trainers.runner import MODELS
from w2vbench.eval.trainers.trial import processor

HERE = Path(__file__).parent
THREADS = 16  # for which the targets are set
RATES = {("skip-gram", 100): 700, ("cbow", 100): 800, ("skip-gram", 300): 300}  # M words a second
CPU_SPEED_UPS = {"skip-gram": 20, "cbow": 8}
PARTS = ("tests", "training", "softmax", "gensim", "quality")


class Row(NamedTuple):
    name: str
    figure: str
    target: str
    is_met: bool


def at_least(name: str, value: float, target: float, unit: str) -> Row:
    return Row(name, f"{value:,.1f}{unit}", f"{target}{unit}", value >= target)


def passes(name: str, *arguments: object) -> Row:
    status = subprocess.run([sys.executable, *map(str, arguments)], check=False).returncode
    return Row(name, "fails" if status else "passes", "passes", not status)


def train_alone(text: Path, repeats: int, **settings: Any) -> tuple[float, int]:
    """Return the median time of `train` just after `build_vocab`, and the words that it read."""
    times = []
    for _ in range(1 + repeats):  # the first compiles the kernels
        model = Word2Vec(device="cuda", workers=-1, **settings)
        model.build_vocab(corpus_file=text)
        start = time.perf_counter()
        _, words = model.train(
            corpus_file=text, total_words=model.corpus_total_words, epochs=model.epochs
        )
        times.append(time.perf_counter() - start)
    return median(times[1:]), words


def training(text: Path) -> Iterator[Row]:
    for (model, size), target in RATES.items():
        elapsed, words = train_alone(text, 3, vector_size=size, **MODELS[model])
        name = f"{model}, dim {size}, training alone"
        yield at_least(name, words / elapsed / 1e6, target, "M words/s")


def softmax(text: Path) -> Iterator[Row]:
    for model, settings in MODELS.items():
        elapsed, _ = train_alone(text, 1, softmax=True, epochs=1, **settings)
        yield Row(f"{model}, exact softmax, one epoch", f"{elapsed:.1f} s", "10 s", elapsed < 10)


def beside_gensim(text: Path, workers: int) -> Iterator[Row]:
    """All run from the text file to vectors. gensim reads it by `corpus_file`, its faster mode."""
    for model, target in CPU_SPEED_UPS.items():
        settings: dict[str, Any] = {"corpus_file": str(text), "workers": workers, **MODELS[model]}
        on_cpu = partial(Word2Vec, **settings)
        on_gpu = partial(on_cpu, device="cuda")
        on_gpu(epochs=1)  # compiles the kernels
        theirs, one = seconds(
            partial(gensim.models.Word2Vec, **settings), partial(on_cpu, workers=1), repeats=1
        )
        gpu, many = seconds(on_gpu, on_cpu, repeats=3)
        times = f"gensim {theirs:.1f} s, one thread {one:.1f} s, all {many:.2f} s, GPU {gpu:.2f} s"
        print(f"{model}: {times}", flush=True)
        if model == "skip-gram":
            yield at_least(f"{model}, GPU over gensim", theirs / gpu, 50, "x")
        yield at_least(f"{model}, {workers} threads over one", one / many, 11, "x")
        yield at_least(f"{model}, {workers} threads over gensim", theirs / many, target, "x")


def quality(data: Path, folder: Path, workers: int, names: list[str]) -> Iterator[Row]:
    """gensim's scores are those on record, or else are measured once for both devices."""
    results = folder / "parity.json"
    results.write_bytes((HERE / "results/parity.json").read_bytes())
    for device in ("cuda", "cpu"):
        options = ["--device", device, "--workers", workers, "--results", results]
        yield passes(f"quality on {device}", HERE / "parity.py", data, *options, "--cases", *names)


def main() -> int:
    usable = [name for name, case in cases(Path()).items() if not case.settings.get("hs")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora and evaluation sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cases", nargs="+", choices=usable, default=usable, metavar="CASE")
    parser.add_argument("--words", type=int, help="time only so many words of the corpus")
    arguments = parser.parse_args()
    try:
        check_device("cuda")  # or the tests would pass on the emulation
    except RuntimeError as error:
        parser.error(str(error))
    name = cupy().cuda.runtime.getDeviceProperties(cupy().cuda.Device().id)["name"].decode()
    workers = min(THREADS, usable_cores())
    print(f"{name}; {processor()}, {workers} threads", flush=True)

    rows = []
    with tempfile.TemporaryDirectory() as name:
        text = write_start(arguments.data, arguments.words, folder := Path(name))
        parts: dict[str, Callable[[], Iterable[Row]]] = {
            "tests": lambda: [passes("tests", "-m", "pytest", "-q", HERE.parent / "tests/cuda")],
            "training": partial(training, text),
            "softmax": partial(softmax, text),
            "gensim": partial(beside_gensim, text, workers),
            "quality": partial(quality, arguments.data, folder, workers, arguments.cases),
        }
        for part in arguments.parts:
            for row in parts[part]():
                print(f"{row.name}: {row.figure}", flush=True)
                rows.append([*row[:3], "" if row.is_met else "MISSED"])
    print(align([["", "measured", "target", ""], *rows], 1))
    return any(row[-1] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
