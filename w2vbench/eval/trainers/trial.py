"""Times one training run in a process of its own, and describes the machine that it ran on."""

import importlib
import inspect
import json
import logging
import platform
import resource
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import w2vbench
from w2vbench._runtime.errors import USER_ERRORS
from w2vbench._runtime.machine import simd_level, usable_cores
from w2vbench.eval import _PickledByName
from w2vbench.eval.trainers.peers import run_peer
from w2vbench.io.atomic import write_file

# A list of token lists takes over ten times the file's size in memory.
MAX_LISTED_BYTES = 256 << 20
VECTORS, RESULT, ERROR = "vectors.safetensors", "result.json", "error.txt"
HOST = "host.txt"  # names the host, if a cluster made the run
RESULT_VERSION = 1
# A virtual machine may give one name to several generations, which the numbers tell apart.
CPUINFO_FIELDS = ("model name", "cpu family", "model", "CPU implementer", "CPU part")


@dataclass(frozen=True)
class Trial:
    """The specification of one training run."""

    library: str  # "w2vbench", "gensim", or a peer's name
    source: str  # "corpus_file", "iterable", "encoded", or for a peer "command"
    corpus: str
    settings: dict[str, Any]  # arguments of Word2Vec
    product: str = "wv"  # the attribute of the model to score, or "ppmi"
    command: str = ""  # of a peer


@dataclass(frozen=True)
class Measurement(_PickledByName):
    """The times, word counts and peak memory of one run."""

    seconds: float  # in total: making the list of sentences if any, the vocabulary, and training
    listing_seconds: float
    vocabulary_seconds: float | None  # None if the trainer does not report it
    corpus_words: int
    words_read: int | None  # by training, over all epochs
    peak_bytes: int
    losses: list[float] = field(default_factory=list)  # the mean of each epoch


def is_finished(folder: Path) -> bool:
    """Tell whether a folder holds the results of a run."""
    return (folder / RESULT).is_file() and (folder / VECTORS).is_file()


def run_trial(trial: Trial, folder: Path, environment: dict[str, str] | None = None) -> Measurement:
    """Make a run, unless `folder` already holds it, and return its figures.

    The vectors are left in the folder.
    """
    if not is_finished(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in (ERROR, HOST):
            (folder / name).unlink(missing_ok=True)
        command = [sys.executable, "-m", __name__, json.dumps(asdict(trial)), str(folder)]
        status = subprocess.run(command, env=environment, check=False).returncode
        if (folder / ERROR).exists():
            raise RuntimeError((folder / ERROR).read_text("utf-8"))
        if status:
            raise RuntimeError(f"{trial.library}'s process ended with status {status}")
    try:
        result = json.loads((folder / RESULT).read_text("utf-8"))
        if result["version"] <= RESULT_VERSION:
            return Measurement(**result["measurement"])
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{folder / RESULT} is damaged; delete it to train again") from None
    raise ValueError(f"{folder} is from a later version of w2vbench")


def _train(trial: Trial) -> tuple[Measurement, Any]:
    from gensim.models.word2vec import LineSentence

    library = "gensim.models" if trial.library == "gensim" else trial.library
    model_class = importlib.import_module(library).Word2Vec
    start = time.perf_counter()
    corpus: dict[str, Any] = {"corpus_file": trial.corpus}
    if trial.source == "iterable":
        is_small = Path(trial.corpus).stat().st_size <= MAX_LISTED_BYTES
        sentences = LineSentence(trial.corpus)
        corpus = {"corpus_iterable": list(sentences) if is_small else sentences}
    listed = time.perf_counter()
    model = model_class(**trial.settings)
    model.build_vocab(**corpus)
    counted = time.perf_counter()
    words = model.corpus_total_words
    _, read = model.train(
        **corpus, total_examples=model.corpus_count, total_words=words, epochs=model.epochs
    )
    vectors = getattr(model, trial.product)
    times = time.perf_counter() - start, listed - start, counted - listed
    losses = list(getattr(model, "losses", []))
    return Measurement(*times, words, read, peak_bytes(), losses), vectors


def _factorise(trial: Trial) -> tuple[Measurement, Any]:
    from w2vbench.ppmi import ppmi_svd

    accepted = inspect.signature(ppmi_svd).parameters
    settings = {name: value for name, value in trial.settings.items() if name in accepted}
    start = time.perf_counter()
    vectors = ppmi_svd(corpus_file=trial.corpus, **settings)
    seconds, peak = time.perf_counter() - start, peak_bytes()
    return Measurement(seconds, 0, None, _count_words(trial), None, peak), vectors


def _run_command(trial: Trial, folder: Path) -> tuple[Measurement, Any]:
    seconds, vectors = run_peer(trial.command, trial.corpus, trial.settings, folder)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak *= 1024 if sys.platform == "linux" else 1
    return Measurement(seconds, 0, None, _count_words(trial), None, peak), vectors


def _count_words(trial: Trial) -> int:
    model = w2vbench.Word2Vec(min_count=sys.maxsize)  # so no token becomes a string
    model.build_vocab(corpus_file=trial.corpus)
    return model.corpus_total_words


def peak_bytes() -> int:
    """Return this process's peak resident size."""
    if sys.platform == "linux":  # there, getrusage would count the parent's peak as well
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def processor() -> str:
    """Return the processor's name and model numbers."""
    if sys.platform == "darwin":
        return subprocess.getoutput("sysctl -n machdep.cpu.brand_string")
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().split("\n\n")[0].splitlines() if cpuinfo.exists() else []
    found = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    parts = [f"{name} {found[name]}" for name in CPUINFO_FIELDS if name in found]
    return ", ".join(parts).removeprefix("model name ") or platform.machine()


def describe_machine() -> dict[str, Any]:
    """Return the processor, the number of cores, the SIMD level and the versions."""
    return {
        "processor": processor(),
        "architecture": platform.machine(),
        "cores": usable_cores(),
        "simd": simd_level(),
        "python": platform.python_version(),
        "w2vbench": w2vbench.__version__,
        **{package: version(package) for package in ("gensim", "numpy", "scipy")},
    }


def _main(trial: Trial, folder: Path) -> None:
    logging.basicConfig(level=logging.ERROR)  # an error reaches the parent, which reports it once
    try:
        if trial.command:
            measurement, vectors = _run_command(trial, folder)
        else:
            measurement, vectors = (_factorise if trial.product == "ppmi" else _train)(trial)
        w2vbench.KeyedVectors.adopt(vectors).save_safetensors(folder / VECTORS)
    except KeyboardInterrupt:
        sys.exit(130)
    except USER_ERRORS as error:
        (folder / ERROR).write_text(str(error), "utf-8", "replace")
        return
    result = {"version": RESULT_VERSION, "trial": asdict(trial), "measurement": asdict(measurement)}
    with write_file(folder / RESULT) as file:
        file.write(json.dumps(result, indent=1).encode())


if __name__ == "__main__":
    _main(Trial(**json.loads(sys.argv[1])), Path(sys.argv[2]))
