"""Times one trainer from text file to vectors, in a process of its own."""

import importlib
import json
import logging
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from w2vbench.arrays import Floats
from w2vbench.command_line import USER_ERRORS

# A list of token lists takes over ten times the file's size in memory.
LARGEST_LISTED_FILE = 256 << 20


@dataclass(frozen=True)
class Trial:
    library: str  # "w2vbench" or "gensim"
    source: str  # "corpus_file", or "iterable"
    corpus: str
    settings: dict[str, Any]  # arguments of Word2Vec


@dataclass(frozen=True)
class Measurement:
    seconds: float  # all of it: reading into a list if there is one, the vocabulary, training
    listing_seconds: float
    vocabulary_seconds: float
    corpus_words: int
    words_read: int  # by training, over all epochs
    peak_bytes: int


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement
    keys: list[str]
    vectors: Floats


def run_trial(trial: Trial) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", __name__, json.dumps(asdict(trial)), folder]
        status = subprocess.run(command, check=False).returncode
        if status:
            raise RuntimeError(f"{trial.library}'s process ended with status {status}")
        result = json.loads(Path(folder, "result.json").read_text())
        if "error" in result:
            raise RuntimeError(result["error"])
        vectors = np.load(Path(folder, "vectors.npy"))
        return Outcome(Measurement(**result["measurement"]), result["keys"], vectors)


def _train(trial: Trial) -> Outcome:
    from gensim.models.word2vec import LineSentence

    library = "gensim.models" if trial.library == "gensim" else trial.library
    model_class = importlib.import_module(library).Word2Vec
    start = time.perf_counter()
    corpus: dict[str, Any] = {"corpus_file": trial.corpus}
    if trial.source == "iterable":
        is_small = Path(trial.corpus).stat().st_size <= LARGEST_LISTED_FILE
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
    seconds = time.perf_counter() - start
    measurement = Measurement(seconds, listed - start, counted - listed, words, read, _peak_bytes())
    return Outcome(measurement, model.wv.index_to_key, model.wv.vectors)


def _peak_bytes() -> int:
    if sys.platform == "linux":  # there, getrusage would count the parent's peak as well
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _main(trial: Trial, folder: Path) -> None:
    logging.basicConfig(level=logging.ERROR)  # an error reaches the parent, which reports it once
    result: dict[str, Any]
    try:
        outcome = _train(trial)
    except KeyboardInterrupt:
        sys.exit(130)
    except USER_ERRORS as error:
        result = {"error": str(error)}
    else:
        np.save(folder / "vectors.npy", outcome.vectors)
        result = {"measurement": asdict(outcome.measurement), "keys": outcome.keys}
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    _main(Trial(**json.loads(sys.argv[1])), Path(sys.argv[2]))
