"""Trains both libraries in the same mode over several seeds, and compares their quality."""

import argparse
import json
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from statistics import mean
from typing import Any

import gensim.models
from parity_cases import Case, cases

import w2vbench
from w2vbench.backends.devices import DEVICES
from w2vbench.eval.report import align
from w2vbench.eval.trainers.runner import MODELS

LIBRARIES = {"gensim": gensim.models, "w2vbench": w2vbench}
MARGINS = {"analogy": 0.005}  # how far our mean may be below gensim's
USUAL_MARGIN = 0.01

Scores = dict[str, list[float]]  # for each measure, its value at each seed


def measure(case: Case, model: str, library: str, workers: int, **own: Any) -> Scores:
    scores: Scores = {}
    for seed in range(1, case.seeds + 1):
        sentences, score = case.make(seed)
        settings = {"workers": workers, **case.settings, **MODELS[model], "seed": seed, **own}
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            if case.from_file:
                file.writelines(" ".join(sentence) + "\n" for sentence in sentences)
                file.flush()
            corpus = {"corpus_file": file.name} if case.from_file else {"sentences": sentences}
            trained = LIBRARIES[library].Word2Vec(**corpus, **settings)
        for name, value in score(w2vbench.KeyedVectors.adopt(trained.wv)).items():
            scores.setdefault(name, []).append(round(value, 4))
    return scores


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora and evaluation sets")
    parser.add_argument("--gcide", type=Path, help="gcide.dict.dz, from Debian's dict-gcide")
    parser.add_argument("--cases", nargs="+", default=["*"], help="names, or patterns with *")
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--workers", type=int, default=2, help="unless the case names them")
    parser.add_argument("--device", choices=DEVICES, default="cpu", help="on which w2vbench trains")
    parser.add_argument(
        "--results", type=Path, help="a JSON file to update; gensim's scores in it are used again"
    )
    arguments = parser.parse_args()
    path = arguments.results
    results = json.loads(path.read_text()) if path and path.exists() else {}

    rows = [["case", "model", "measure", "gensim", "w2vbench", "difference", ""]]
    known = cases(arguments.data, arguments.gcide)
    for pattern in arguments.cases:
        if not any(fnmatch(name, pattern) for name in known):
            parser.error(f"no case matches {pattern!r}; there are: {'; '.join(known)}")
    for name, case in known.items():
        is_chosen = any(fnmatch(name, pattern) for pattern in arguments.cases)
        for model in arguments.models if is_chosen else []:
            if "cbow_mean" in case.settings and MODELS[model]["sg"]:
                continue
            found = results.setdefault(f"{name}: {model}", {})
            if "gensim" not in found:
                found["gensim"] = measure(case, model, "gensim", arguments.workers)
            found["w2vbench"] = measure(
                case, model, "w2vbench", arguments.workers, device=arguments.device
            )
            if path:
                lines = (
                    f" {json.dumps(key)}: {json.dumps(value)}" for key, value in results.items()
                )
                path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
            for score in found["gensim"]:
                theirs, ours = (mean(found[library][score]) for library in LIBRARIES)
                verdict = "BELOW" if ours < theirs - MARGINS.get(score, USUAL_MARGIN) else ""
                figures = [f"{theirs:.3f}", f"{ours:.3f}", f"{ours - theirs:+.3f}"]
                rows.append([name, model, score, *figures, verdict])
    print(align(rows, 3))
    return any(row[-1] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
