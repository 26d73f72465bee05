import gzip
import json
from pathlib import Path

import matrix
import pytest
from cases.corpora import Texts

CASES = ["skip-gram, 1,000 tokens", "CBOW, 1,000 tokens"]


@pytest.fixture
def dictionary(tmp_path):
    path = tmp_path / "dictionary.gz"
    path.write_bytes(
        gzip.compress(b"Mill \\Mill\\, n.\n  A stone.\n\n\n[1913]\n\nSea, n. Water.\n")
    )
    return path


@pytest.fixture
def run(dictionary, tmp_path, monkeypatch):
    """Run both sides of the two smallest cases once, but take these for their seconds."""

    def run(times, *options):
        times = iter(times)

        def seconds(*calls, **_):
            for call in calls:
                call()
            return [next(times) for _ in calls]

        monkeypatch.setattr(matrix, "seconds", seconds)
        files = ["--dictionary", str(dictionary), "--results", str(tmp_path / "results.json")]
        status = matrix.main(["--groups", "training", "--only", "1,000 tokens", *files, *options])
        assert next(times, None) is None
        return status, json.loads((tmp_path / "results.json").read_text())["cases"]

    return run


@pytest.mark.parametrize(
    ("rule", "theirs", "ours", "is_missed"),
    [
        ("usual", 9, 8, False),
        ("usual", 1, 1.01, True),
        ("training", 5, 4, False),
        ("training", 6, 2.1, True),
        ("training", 6, 2, False),
        ("start-up", 1, 1.09, False),
        ("start-up", 1, 1.11, True),
        ("level", 1, 1.19, False),
        ("level", 1, 1.21, True),
        ("usual", 1e-4, 1.19e-4, False),
        ("usual", 1e-4, 1.21e-4, True),
        ("none", 1, 9, False),
    ],
)
def test_rules(rule, theirs, ours, is_missed):
    assert bool(matrix.Figures(rule, "gensim", theirs, ours).verdict) == is_missed


def test_the_peers_fastest_mode_counts_and_the_worst_case_comes_first(run):
    status, cases = run([1, 9, 4, 2, 1.5, 3])
    assert status == 1
    assert list(cases) == CASES[::-1]
    assert [(case["peer"], case["peer_seconds"]) for case in cases.values()] == [
        ("gensim, list", 1.5),
        ("gensim, corpus_file", 4),
    ]


def test_stored_figures_spare_the_peers_runs(run):
    run([1, 9, 4, 2, 1.5, 3])
    assert run([1, 3, 1, 2], "--peer-modes", "fastest")[0] == 0
    status, cases = run([4, 1], "--peer-modes", "none")
    assert status == 1
    assert [cases[name]["peer_seconds"] for name in CASES] == [3, 2]


@pytest.mark.parametrize(
    ("shape", "lines", "distinct"),
    [
        ("entries", 113, 6),
        ("non_latin", 113, 6),
        ("one_line", 1, 6),
        ("triples", 150, 6),
        ("half_distinct", 12, 225),
    ],
)
def test_texts_have_their_shapes(dictionary, tmp_path, shape, lines, distinct):
    text = Path(Texts(dictionary, tmp_path)(shape, 450)).read_text("utf-8")
    assert (len(text.split()), text.count("\n"), len(set(text.split()))) == (450, lines, distinct)
    assert text.isascii() == (shape != "non_latin")
