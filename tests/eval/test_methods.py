"""Every method against a plain computation."""

import csv
import re
from itertools import permutations

import numpy as np
import pytest
from builders import keyed
from gensim.models import KeyedVectors as GensimVectors
from gensim.test.utils import datapath
from scipy import stats
from sklearn.linear_model import LogisticRegression

from w2vbench.eval import REGISTRY, analogy_set, evaluate, load_sets, pair_set
from w2vbench.eval.datasets.tasks import Analogies, OddOnesOut, RatedRelations, SentencePairs
from w2vbench.scoring import analogies
from w2vbench.scoring.analogy_files import RatedRelation, Relation
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.scoring.pair_files import Pair
from w2vbench.search.topk import Queries, all_scores


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


class Plain:
    def __init__(self, vectors):
        self.keys, self.rows = vectors.index_to_key, vectors.key_to_index
        self.raw = vectors.vectors.astype(float)
        self.units = unit(self.raw)

    def __getitem__(self, word):
        return self.units[self.rows[word]]

    def knows(self, *words):
        return all(word in self.rows for word in words)

    def best(self, scores, *excluded):
        scores[[self.rows[word] for word in excluded]] = -np.inf
        return self.keys[scores.argmax()]

    def answer(self, method, a, b, c):
        to_a, to_b, to_c = (self.units @ self[word] for word in (a, b, c))
        scores = {
            "3CosAdd": to_b - to_a + to_c,
            "3CosMul": (1 + to_b) * (1 + to_c) / 4 / ((1 + to_a) / 2 + 1e-6),
            "no offset": to_c,
        }
        return self.best(scores[method], a, b, c)

    def learnt_answers(self, method, pairs):
        """Yield for each pair that is known whether it is answered from the others."""
        pairs = [(word, [a for a in answers if self.knows(a)]) for word, answers in pairs]
        pairs = [(word, answers) for word, answers in pairs if self.knows(word) and answers]
        noise = [
            self.units[int((n + 0.5) * len(self.keys) / len(pairs))] for n in range(len(pairs))
        ]
        for word, answers in pairs:
            sources = [self[other] for other, _ in pairs if other != word]
            targets = [self[right[0]] for other, right in pairs if other != word]
            scores = self.units @ self[word]
            if method == "3CosAvg":
                scores += self.units @ (np.mean(targets, 0) - np.mean(sources, 0))
            elif method == "LRCos":
                labels = np.arange(2 * len(targets) + len(noise)) < len(targets)
                fit = LogisticRegression(class_weight="balanced", tol=1e-9)
                scores *= fit.fit(targets + sources + noise, labels).predict_proba(self.units)[:, 1]
            yield self.best(scores, word) in answers

    def pair_scores(self, pairs):
        known = [(a, b, gold) for a, b, gold in pairs if self.knows(a, b)]
        return correlations([gold for *_, gold in known], [self[a] @ self[b] for a, b, _ in known])

    def sentence_scores(self, pairs, counts=None):
        weights = (
            np.ones(len(self.keys)) if counts is None else 1 / (1 + 1e3 * counts / sum(counts))
        )
        means = np.zeros((2 * len(pairs), self.raw.shape[1]))
        for index, text in enumerate(text for pair in pairs for text in pair[:2]):
            if rows := [self.rows[w] for w in re.findall(r"\w+", text.lower()) if self.knows(w)]:
                means[index] = weights[rows] @ self.raw[rows] / len(rows)
        is_known = means.any(axis=1).reshape(-1, 2).all(axis=1)
        if counts is not None:
            common = np.linalg.svd(means, full_matrices=False)[2][0]
            means -= np.outer(means @ common, common)
        cosines = (unit(means[::2][is_known]) * unit(means[1::2][is_known])).sum(axis=1)
        return correlations(np.array([float(pair[2]) for pair in pairs])[is_known], cosines)

    def relation_degree(self, paradigms, pairs):
        typical = np.mean([self[b] - self[a] for a, b in paradigms if self.knows(a, b)], axis=0)
        known = [(self[b] - self[a], gold) for a, b, gold in pairs if self.knows(a, b)]
        cosines = [offset @ typical / (np.linalg.norm(offset) or 1) for offset, _ in known]
        return correlations([gold for _, gold in known], cosines)[0]


def correlations(gold, cosines):
    cosines = np.round(cosines, 12)
    return stats.spearmanr(gold, cosines)[0], stats.pearsonr(gold, cosines)[0]


def values(evaluation, name, *methods, task=None):
    return tuple(evaluation.score("m", name, method, task=task).value for method in methods)


def test_gensims_three_sets_score_as_in_gensim(random):
    sets = load_sets("bundled")
    words = {word.lower() for found in sets.loaded[:2] for pair in found.pairs for word in pair[:2]}
    words |= {w.lower() for r in sets.loaded[2].relations for a, b in r.pairs[:20] for w in (a, *b)}
    keys = [*sorted(words)[40:], *(word.title() for word in sorted(words)[::9])]
    theirs = keyed({key: random.normal(size=8) for key in keys}, GensimVectors)
    for a, (b,) in sets.loaded[2].relations[0].pairs:  # so that some answers are right
        if a.lower() in theirs and b.lower() in theirs:
            theirs[b.lower()] = theirs[a.lower()] + 0.7
    found = evaluate({"m": theirs}, sets)

    for name, file in {"wordsim353": "wordsim353.tsv", "simlex999": "simlex999.txt"}.items():
        pearson, spearman, unknown = theirs.evaluate_word_pairs(datapath(file))
        assert values(found, name, "Spearman", "Pearson") == pytest.approx(
            (spearman[0], pearson[0]), abs=1e-5
        )
        score = found.score("m", name)
        assert 100 - 100 * score.known / score.total == pytest.approx(unknown)
    accuracy, (*sections, _) = theirs.evaluate_word_analogies(datapath("questions-words.txt"))
    assert found.score("m", "google").value == accuracy > 0
    for section in sections:
        ours = found.score("m", "google").sections[section["section"]]
        assert ours.known == len(section["correct"] + section["incorrect"])
        assert ours.value == len(section["correct"]) / ours.known


def test_analogies_with_several_right_answers(simd, world, monkeypatch):
    monkeypatch.setattr(analogies, "QUESTIONS_PER_PASS", 100)
    monkeypatch.setattr(analogies, "OWN_TERMS_PER_PASS", 16)
    vectors = world.vectors(noise=0.6, without={"x3", "y5", "y30", "z30"})
    relations = [
        Relation(name, [(f"x{n}", (f"y{n}", "absent", f"z{n}")) for n in numbers])
        for name, numbers in {"low": range(22), "high": range(22, 40)}.items()
    ]
    found, plain = (
        evaluate({"m": vectors}, [Analogies.of_relations("s", relations)]),
        Plain(vectors),
    )

    for method in ("3CosAdd", "3CosMul", "no offset"):
        score = found.score("m", "s", method, task="analogy")
        for name, pairs in relations:
            right = [
                plain.answer(method, a, b[0], c) in d
                for (a, b), (c, d) in permutations(pairs, 2)
                if plain.knows(a, b[0], c) and any(map(plain.knows, d))
            ]
            section = score.sections[name]
            assert (section.value, section.known) == (np.mean(right), len(right))
    for method in ("3CosAvg", "LRCos", "no offset"):
        right = [hit for _, pairs in relations for hit in plain.learnt_answers(method, pairs)]
        score = found.score("m", "s", method, task="relations")
        assert (score.value, score.known, score.total) == (np.mean(right), 38, 40)
        assert 0 < score.value < 1


@pytest.mark.parametrize("dim", [5, 60])
def test_classifiers_are_scikit_learns(random, dim):
    is_positive = np.arange(30) < 10
    samples = unit(random.normal(size=(30, dim)) + is_positive[:, None])
    is_used = (random.random((4, 30)) < 0.8).astype(float)
    for fit, used in zip(
        analogies._fit_classifiers(samples, is_positive, is_used), is_used > 0, strict=True
    ):
        theirs = LogisticRegression(class_weight="balanced", tol=1e-10)
        theirs.fit(samples[used], is_positive[used])
        np.testing.assert_allclose(fit, [*theirs.coef_[0], *theirs.intercept_], atol=1e-5)


def test_the_kernels_sigmoid_is_right_at_any_logit(simd, random):
    vectors = random.normal(size=(500, 20)).astype(np.float32)
    terms = (unit(random.normal(size=(2, 20))) * [[1], [80]]).astype(np.float32)
    query = Queries(terms, np.int32([[0, 1]]), np.empty((1, 0), np.int64), biases=np.float32([2]))
    cosines, logits = terms @ unit(vectors).T
    expected = cosines / (1 + np.exp(-2 - logits))
    np.testing.assert_allclose(all_scores(vectors, query, range(500)), expected, atol=1e-5)
    with pytest.raises(ValueError, match="biases"):
        all_scores(vectors, query._replace(biases=np.float32([])), range(500))


def test_no_spelling_of_a_given_word_is_its_neighbour():
    keys = ["c", "C", "aa", "Aa", "aA", "AA", "b", "d", "far"]
    vectors = np.float32([[1, n / 100] for n in range(8)] + [[0, 1]])
    words = VocabLookup(keys, vectors, None, case_insensitive=True)
    assert analogies.nearest_other(words, np.array([0]), np.array([[2, 6]])).tolist() == [7]


def test_a_large_relation_is_cross_validated(random, monkeypatch):
    monkeypatch.setattr(analogies, "MAX_FOLDS", 4)
    folds, is_taught = analogies._folds(np.array([[n % 9, 50] for n in range(12)]))
    assert is_taught.shape == (4, 12)
    assert not is_taught[folds, np.arange(12)].any()
    assert folds[:3].tolist() == folds[9:].tolist()


def test_sentences(world, random):
    vectors, keys = world.vectors(), list(world.rows)
    texts = [", ".join(random.choice(keys, 5)).upper() + " unheard." for _ in range(60)]
    pairs = [Pair(*texts[n : n + 2], random.random()) for n in range(0, 60, 2)]
    sets = [SentencePairs("s", [*pairs, Pair("x1", "nothing known", 3)])]
    plain, zipf = Plain(vectors), 1 / np.arange(1, len(keys) + 1)
    for counts in (None, random.integers(1, 1000, len(keys))):
        vectors.expandos["count"] = np.arange(len(keys), 0, -1) if counts is None else counts
        found = evaluate({"m": vectors}, sets)
        assert values(found, "s", "mean Spearman", "mean Pearson") == pytest.approx(
            plain.sentence_scores(sets[0].pairs)
        )
        assert values(found, "s", "SIF Spearman", "SIF Pearson") == pytest.approx(
            plain.sentence_scores(sets[0].pairs, zipf if counts is None else counts)
        )
    assert found.score("m", "s").known == 30


def test_relation_degrees_and_odd_ones_out(world, random):
    vectors = world.vectors(noise=1)
    rated = [Pair(f"x{n}", f"{'yz'[n % 2]}{n}", random.random() - n % 2) for n in range(45)]
    paradigms = [("x0", "y0"), ("x1", "y1"), ("x2", "absent")]
    relations = [
        RatedRelation("1a", paradigms, rated[:20]),
        RatedRelation("1b", paradigms, rated[20:]),
    ]
    groups = [(f"y{n}", f"y{n + 1}", f"y{n + 2}", f"z{n}") for n in range(40)]
    unknown = RatedRelation("1c", paradigms[2:], rated)
    found = evaluate(
        {"m": vectors}, [RatedRelations("r", [*relations, unknown]), OddOnesOut("o", groups)]
    )
    expected = [Plain(vectors).relation_degree(*relation[1:]) for relation in relations]
    assert found.score("m", "r").value == pytest.approx(np.mean(expected))
    assert found.score("m", "r").known == 40
    right = [vectors.doesnt_match(group) == group[3] for group in groups[:38]]
    assert found.score("m", "o").value == np.mean(right)


def test_a_set_with_no_known_word_has_no_score(world):
    sets = [
        pair_set(world.pairs),
        analogy_set(world.questions),
        SentencePairs("s", [Pair("a", "b", 1)]),
    ]
    sets += [
        OddOnesOut("o", [tuple("abcd")]),
        RatedRelations("r", [RatedRelation("1", [], sets[0].pairs)]),
    ]
    found = evaluate({"m": keyed({"other": [1.0]})}, sets)
    assert {(score.value, score.interval, score.known) for score in found.scores} == {
        (None, None, 0)
    }


def test_tags_and_composed_accents_do_not_hide_words(write):
    vectors = keyed({"café": [1, 0], "sun": [1, 1], "run": [0, 1], "red": [1, 3]})
    clean = "café sun 4\nsun run 2\nrun red 3\n"
    texts = [clean, clean.replace("é", "e\u0301"), re.sub(r"([^\d]) ", r"\1-n ", clean)]
    found = [evaluate({"m": vectors}, [pair_set(write(text))]).scores for text in texts]
    assert found[0][0].known == 3
    assert found[0] == found[1] == found[2]


def test_published_sets_score_as_a_plain_computation_of_the_raw_files(shared, random):
    data = shared / "data"

    def rows(path, **options):
        with open(data / path, newline=None) as file:
            return [
                [cell.lower().strip() for cell in row] for row in csv.reader(file, **options) if row
            ]

    raw = {
        name: [(a, b, float(s)) for a, b, s in rows(e.path, delimiter="\t")[e.language != "en" :]]
        for name, e in REGISTRY.items()
        if e.kind == "similarity" and not e.is_bundled
    }
    questions = {
        "msr": [row[2:] for row in rows("analogy/msr.csv")[1:]],
        "opposite-de": rows("analogy/german/semantic_op.questions", delimiter=" "),
    }
    words = {word for pairs in raw.values() for pair in pairs for word in pair[:2]}
    vectors = keyed({word: random.normal(size=20) for word in sorted(words)})
    plain = Plain(vectors)
    found = evaluate({"m": vectors}, load_sets([*raw, "stsb-test"], data))
    for name, pairs in raw.items():
        assert values(found, name, "Spearman", "Pearson") == pytest.approx(plain.pair_scores(pairs))
    assert values(found, "stsb-test", "mean Spearman", "mean Pearson") == pytest.approx(
        plain.sentence_scores(rows("sentences/stsb-en-test.csv"))
    )
    for name, asked in questions.items():
        vectors = keyed({w: random.normal(size=3) for w in sorted({w for q in asked for w in q})})
        plain = Plain(vectors)
        right = [plain.answer("3CosAdd", *question[:3]) == question[3] for question in asked]
        assert evaluate({"m": vectors}, load_sets(name, data)).scores[0].value == np.mean(right)


def test_bats_and_semeval_score_as_a_plain_computation_of_the_raw_files(shared, random):
    folder = shared / "data/analogy"
    bats = {
        path.stem: [
            (a, b.split("/")) for a, b in map(str.split, path.read_text().lower().splitlines())
        ]
        for path in folder.glob("BATS_3.0/*/L0[28]*")
    }
    paradigms = (folder / "semeval2012/subcategories-paradigms.txt").read_text().lower()
    semeval = []
    for line in paradigms.replace(": ", ":").splitlines():
        number, letter, *_ = re.findall(r"\w+", line)
        (path,) = folder.glob(f"semeval2012/*/GoldRatings-{number}{letter}.txt")
        rated = re.findall(r'^ *(\S+) "(.*):(.*)"', path.read_text().lower(), re.M)
        semeval.append(
            (
                re.findall(r"(\w+):(\w+)", ",".join(line.split(",")[4:])),
                [(a, b, float(s)) for s, a, b in rated],
            )
        )
    words = {
        word for pairs in bats.values() for a, answers in pairs for word in (a, *answers) if word
    }
    words |= {word for examples, rated in semeval for pair in examples + rated for word in pair[:2]}
    vectors = keyed({word: random.normal(size=8) for word in sorted(words)})
    found, plain = (
        evaluate({"m": vectors}, load_sets(["bats", "semeval2012"], folder.parent)),
        Plain(vectors),
    )

    expected = np.mean([plain.relation_degree(*relation) for relation in semeval])
    assert found.score("m", "semeval2012").value == pytest.approx(expected)
    for name, pairs in bats.items():
        right = [
            plain.answer("3CosMul", a, b[0], c) in d for (a, b), (c, d) in permutations(pairs, 2)
        ]
        assert found.score("m", "bats", "3CosMul").sections[name].value == np.mean(right) > 0
