"""Quality beside gensim's on orders of tokens that batched or sequential training finds hard."""

import gensim.models
import numpy as np
import pytest
from builders import as_text, assert_same_model, small_model
from hostile_corpora import ORDERS, event_log, group_score

from w2vbench import KeyedVectors, Word2Vec
from w2vbench.compat.training import decay_power
from w2vbench.corpus.cache import EpochData
from w2vbench.training.jobs import mixed_jobs

VARIANTS = [
    {},
    {"window": 15},
    {"cbow_mean": 0},
    {"hs": 1, "negative": 0},
    {"sg": 1},
    {"sg": 1, "hs": 1, "negative": 0},
    {"sample": 0},
    {"sample": 0, "sg": 1, "window": 10},
    {"alpha": 0.05},
]


def longest(model):
    return np.linalg.norm(model.wv.vectors, axis=1).max()


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("order", ORDERS)
def test_vectors_never_grow_far_beyond_gensims(order, variant):
    seed = VARIANTS.index(variant)
    log = [events[:10_000] for events in event_log(order, seed, sequences=800)]
    options = {"vector_size": 32, "min_count": 1, "workers": 1, "epochs": 3, "seed": seed} | variant
    assert longest(Word2Vec(log, **options)) < 2 * longest(gensim.models.Word2Vec(log, **options))


@pytest.mark.parametrize("options", [{}, {"window": 15}], ids=str)
def test_cbow_finds_the_groups_in_runs_of_events_as_gensim_does(options):
    log = event_log("runs", seed=1)
    ours, theirs = (
        group_score(KeyedVectors.adopt(kind(log, workers=1, **options).wv))["same group"]
        for kind in (Word2Vec, gensim.models.Word2Vec)
    )
    assert ours > theirs - 0.05  # a seed's scores vary by 0.02


@pytest.mark.parametrize("parts", [2, 8, 64])
@pytest.mark.parametrize("epochs", [1, 2, 5])
def test_a_files_mean_rate_is_at_least_gensims(epochs, parts):
    shares = np.linspace(0, 1, 10_000)
    gensims_fall = np.mean([(epoch + shares / parts) / epochs for epoch in range(epochs)])
    cbow, skip_gram = (np.mean(shares ** decay_power(epochs, parts, sg)) for sg in (False, True))
    assert skip_gram == pytest.approx(gensims_fall, abs=1e-3)
    assert 0.4 * gensims_fall < cbow < 0.7 * gensims_fall


def test_only_a_file_with_several_workers_keeps_its_rate_high(sentences, write):
    def final_rate(**corpus):  # told of twice the text, training ends half way
        model = small_model(workers=corpus.pop("workers"), alpha=0.1, min_alpha=0, sg=1)
        model.build_vocab(sentences)
        model.train(**corpus, total_words=720, epochs=1)
        return model.min_alpha_yet_reached

    path = write(as_text(sentences))
    assert final_rate(corpus_iterable=sentences, workers=2) == pytest.approx(0.05)
    assert final_rate(corpus_file=path, workers=1) == pytest.approx(0.05)
    assert final_rate(corpus_file=path, workers=2) == pytest.approx(0.1 * (1 - 0.5**3))


@pytest.mark.parametrize("longest_sentence", [1, 30, 50_000])
def test_mixed_jobs_hold_each_id_once_with_its_window_and_jump_about(random, longest_sentence):
    ids = random.integers(2, 1000, 100_000, np.uint32)
    ids[0] |= 1 << 31
    ids[random.random(len(ids)) < 1 / longest_sentence] |= 1 << 31
    data = EpochData((), None, (1, len(ids)), read=lambda start, stop: ids[start:stop])
    jobs = list(mixed_jobs(data, 3001, window=5))
    for job in jobs:
        origin = job.position - job.first
        np.testing.assert_array_equal(job.ids, ids[origin : origin + len(job.ids)])
        assert job.ids[0] >> 31 or job.first > 4096
        assert (
            np.append(ids, 1 << 31)[origin + len(job.ids)] >> 31 or len(job.ids) > job.last + 4096
        )
    ordered = sorted(jobs, key=lambda job: job.position)
    np.testing.assert_array_equal(np.concatenate([j.ids[j.first : j.last] for j in ordered]), ids)
    for start in range(len(jobs) - 5):
        assert len({job.position * 3 // len(ids) for job in jobs[start : start + 5]}) == 3


def test_a_mixed_file_trains_unknown_words_and_repeats_exactly(random, write):
    path = write(as_text(random.integers(20_000, size=(3000, 20)).astype(str)))
    options = {"min_count": 4, "unk_token": "?", "workers": 2, "deterministic": True}
    model = small_model(corpus_file=path, **options)
    assert_same_model(model, small_model(corpus_file=path, **options))
    assert model.train(corpus_file=path, total_words=60_000, epochs=1) == (60_000, 60_000)
