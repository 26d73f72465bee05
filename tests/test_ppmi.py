import numpy as np
import pytest
from builders import as_text, small_model, zipf_sentences

from w2vbench import KeyedVectors
from w2vbench.ppmi import ppmi_svd


def dense_ppmi(sentences, rows, window, shrink_windows=True, negative=1, ns_exponent=0.75):
    counts = np.zeros((len(rows), len(rows)))
    for sentence in sentences:
        known = [rows[word] for word in sentence if word in rows]
        for i, first in enumerate(known):
            for distance, second in enumerate(known[i + 1 : i + 1 + window], 1):
                counts[first, second] += 1 - (distance - 1) / window * shrink_windows
    counts += counts.T
    noise = counts.sum(axis=0) ** ns_exponent
    ratios = counts / counts.sum(axis=1, keepdims=True) / (negative * noise / noise.sum())
    return np.log(np.maximum(ratios, 1))


@pytest.mark.parametrize("size", [5, 40])  # by Lanczos iteration, and densely
@pytest.mark.parametrize(
    "settings", [{}, {"negative": 2, "ns_exponent": 1}, {"shrink_windows": False}], ids=str
)
def test_it_is_the_truncated_svd_of_the_shifted_ppmi(
    random, monkeypatch, many_cores, size, settings
):
    monkeypatch.setattr("w2vbench.training.cooccurrence.PAIRS_PER_JOB", 1)
    corpus = [*zipf_sentences(random, 300, words=150), random.choice(["w1", "w9", "w40"], 7000)]
    wv = ppmi_svd(corpus, vector_size=size, window=3, sample=0, **settings)
    left, values, _ = np.linalg.svd(dense_ppmi(corpus, wv.key_to_index, 3, **settings))
    expected = left[:, :size] * np.sqrt(values[:size])
    np.testing.assert_allclose(wv.vectors @ wv.vectors.T, expected @ expected.T, atol=0.01)


def test_it_has_word2vecs_vocabulary_from_any_source(random, write):
    corpus = zipf_sentences(random, 300)
    wv, model = ppmi_svd(corpus, vector_size=8), small_model(corpus, min_count=5, epochs=1)
    assert (type(wv), wv.vectors.dtype) == (KeyedVectors, np.float32)
    assert wv.index_to_key == model.wv.index_to_key
    for source in ({"sentences": iter(corpus)}, {"corpus_file": write(as_text(corpus))}):
        np.testing.assert_array_equal(ppmi_svd(**source, vector_size=8).vectors, wv.vectors)


def test_a_vocabulary_below_the_size_leaves_columns_of_zeros(sentences):
    vectors = ppmi_svd(sentences, sample=0).vectors
    assert vectors.shape == (12, 100)
    assert vectors[:, 0].any()
    assert not vectors[:, 12:].any()


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"min_count": 1000}, RuntimeError, "min_count"),
        ({"negative": 0}, ValueError, "negative"),
        ({"negative": 1e9}, ValueError, "no two words"),
        ({"ns_exponent": np.nan}, ValueError, "ns_exponent"),
        ({"window": 0}, ValueError, "window"),
    ],
)
def test_what_cannot_work_is_refused(sentences, settings, error, message):
    with pytest.raises(error, match=message):
        ppmi_svd(sentences, **settings)
