"""Trains both libraries on lists of sentences over several seeds, and compares their quality."""

import argparse
import json
import sys
from pathlib import Path
from statistics import mean
from typing import Any

import gensim.models
from parity_cases import Case, cases

import w2vbench
from w2vbench.backends.devices import DEVICES
from w2vbench.eval.comparison import MODELS
from w2vbench.eval.report import align

LIBRARIES = {"gensim": gensim.models, "w2vbench": w2vbench}
MARGINS = {"analogy": 0.005}  # how far our mean may be below gensim's
USUAL_MARGIN = 0.01

Scores = dict[str, list[float]]  # for each measure, its value at each seed


def measure(case: Case, model: str, library: str, workers: int, **own: Any) -> Scores:
    scores: Scores = {}
    for seed in range(1, case.seeds + 1):
        sentences, score = case.make(seed)
        settings = {**case.settings, **MODELS[model], "seed": seed, "workers": workers, **own}
        trained = LIBRARIES[library].Word2Vec(sentences, **settings)
        for name, value in score(w2vbench.KeyedVectors.adopt(trained.wv)).items():
            scores.setdefault(name, []).append(round(value, 4))
    return scores


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora and evaluation sets")
    parser.add_argument("--cases", nargs="+", choices=list(cases(Path())), metavar="CASE")
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", choices=DEVICES, default="cpu", help="on which w2vbench trains")
    parser.add_argument(
        "--results", type=Path, help="a JSON file to update; gensim's scores in it are used again"
    )
    arguments = parser.parse_args()
    path = arguments.results
    results = json.loads(path.read_text()) if path and path.exists() else {}

    rows = [["case", "model", "measure", "gensim", "w2vbench", "difference", ""]]
    for name, case in cases(arguments.data).items():
        for model in arguments.models if name in (arguments.cases or [name]) else []:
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
