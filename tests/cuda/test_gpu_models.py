"""`Word2Vec(device="cuda")`, through the public API."""

import os
import sys
from dataclasses import replace
from types import SimpleNamespace

import emulated_cupy
import numpy as np
import pytest
from builders import On, as_text, assert_same_model, small_model
from kernel_inputs import make_task

from w2vbench import Word2Vec
from w2vbench.backends.cuda import backend, device_state
from w2vbench.backends.cuda import device as device_module
from w2vbench.backends.cuda.concurrency import choose_job_size, choose_warps
from w2vbench.cli.main import main
from w2vbench.training import epoch

# This size reuses the kernel tests' builds. A tiny vocabulary gets one warp, so runs repeat.
ON_GPU = {"device": "cuda", "vector_size": 20, "epochs": 3}


def topics(random, count=40):
    """Sentences of the words a0 to a4, or of b0 to b4."""
    return [[f"{'ab'[n % 2]}{word}" for word in random.integers(5, size=5)] for n in range(count)]


def train_again(model, corpus, **options):
    return model.train(corpus, total_examples=model.corpus_count, epochs=2, **options)


@pytest.mark.usefixtures("gpu")
class TestTraining:
    @pytest.mark.parametrize("softmax", [False, True])
    @pytest.mark.parametrize("sg", [0, 1])
    def test_learns_as_the_cpu_does(self, random, sg, softmax, tmp_path):
        corpus, settings = topics(random), ON_GPU | {"sg": sg, "softmax": softmax, "alpha": 0.2}
        model = small_model(corpus, **settings)
        twin = small_model(corpus, **settings | {"device": "cpu"})

        assert {key for key, _ in model.wv.most_similar("a0", topn=4)} == {"a1", "a2", "a3", "a4"}
        assert model.losses == pytest.approx(twin.losses, rel=0.01 if softmax else 0.15)
        assert train_again(model, corpus) == train_again(twin, corpus)
        model.save(str(tmp_path / "model"))
        loaded = Word2Vec.load(str(tmp_path / "model"))
        assert_same_model(loaded, model)
        assert loaded.device == "cpu"

    def test_kept_streamed_and_watched_runs_agree(self, random, monkeypatch):
        monkeypatch.setattr(backend, "choose_job_size", lambda task, warps: 30)
        corpus, copies, cuts, seen = topics(random), [], [], []
        upload, cut_jobs = device_state._upload, epoch.cut_jobs
        monkeypatch.setattr(device_state, "_upload", lambda rows: copies.append(1) or upload(rows))
        monkeypatch.setattr(epoch, "cut_jobs", lambda *given: cuts.append(1) or cut_jobs(*given))

        kept = small_model(iter(corpus), **ON_GPU)
        assert (len(copies), len(cuts)) == (2, 1)
        watch = On(epoch_end=lambda model: seen.append(model.wv.vectors.copy()))
        watched = small_model(iter(corpus), callbacks=[watch], **ON_GPU)
        monkeypatch.setattr(device_state, "CORPUS_SHARE", 0)
        streamed = small_model(iter(corpus), **ON_GPU)

        assert len(cuts) == 1 + 3 + 3
        assert_same_model(kept, watched)
        assert_same_model(kept, streamed)
        assert (seen[0] != seen[1]).any()
        np.testing.assert_array_equal(seen[-1], kept.wv.vectors)

    def test_what_a_callback_sets_is_trained_on(self, random):
        def freeze(model):
            model.wv.vectors[0] = 0.25
            model.wv.vectors_lockf = (np.arange(len(model.wv)) > 0).astype(np.float32)

        once = iter([freeze])
        callback = On(epoch_end=lambda model: next(once, id)(model))
        model = small_model(topics(random), callbacks=[callback], **ON_GPU)
        assert (model.wv.vectors[0] == 0.25).all()

    def test_weights_of_other_types_and_layouts(self, random, monkeypatch):
        monkeypatch.setattr(device_state, "VALUES_PER_COPY", 70)
        corpus = topics(random, 10)
        plain, odd = (small_model(corpus, **ON_GPU) for _ in range(2))
        odd.wv.vectors, odd.syn1neg = odd.wv.vectors.astype(float), np.asfortranarray(odd.syn1neg)
        assert train_again(plain, corpus) == train_again(odd, corpus)
        assert_same_model(plain, odd)
        np.testing.assert_array_equal(plain.syn1neg, odd.syn1neg)

    def test_an_interrupt_keeps_what_was_learnt(self, random):
        corpus = topics(random, 10)

        class Interrupted:
            passes = 0

            def __iter__(self):
                self.passes += 1
                if self.passes == 2:
                    raise KeyboardInterrupt
                return iter(corpus)

        model = small_model(**ON_GPU)
        model.build_vocab(corpus)
        with pytest.raises(KeyboardInterrupt):
            train_again(model, Interrupted())
        assert model.syn1neg.any()
        assert model.resume(corpus)[1] == 50

    def test_divergence_is_an_error(self, random):
        model = small_model(corpus := topics(random, 10), **ON_GPU)
        model.wv.vectors[2] = np.nan
        with pytest.raises(FloatingPointError, match="epoch 1"):
            train_again(model, corpus)

    @pytest.mark.parametrize("option", [{"hs": 1}, {"deterministic": True}], ids=str)
    def test_options_that_the_gpu_lacks(self, sentences, option):
        with pytest.raises(ValueError, match=next(iter(option))):
            small_model(sentences, **ON_GPU | option)

    def test_the_command(self, random, write, tmp_path):
        path, output = write(as_text(topics(random, 20))), tmp_path / "out.model"
        options = "--device cuda --vector-size 20 --min-count 1 --sample 0 --epochs 1"
        assert main(["train", str(path), str(output), *options.split()]) == 0
        twin = small_model(corpus_file=path, **ON_GPU | {"epochs": 1})
        assert_same_model(Word2Vec.load(str(output)), twin)

    def test_too_little_memory(self, sentences, monkeypatch):
        monkeypatch.setattr(device_module, "free_bytes", lambda: 5_000_000)
        with pytest.raises(MemoryError, match=r"12 words with vector_size=20 needs .* but 5 MB"):
            small_model(sentences, **ON_GPU)


def test_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(RuntimeError, match=r"the extra `cuda`.* pip install '\.\[cuda\]'"):
        Word2Vec(device="cuda")


@pytest.mark.parametrize(
    ("part", "call", "message"),
    [("runtime", "getDeviceCount", "no NVIDIA GPU"), ("nvrtc", "getVersion", "NVRTC")],
)
def test_no_gpu_or_no_compiler(monkeypatch, part, call, message):
    def fail():
        raise RuntimeError("CuPy's reason")

    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    monkeypatch.setattr(getattr(emulated_cupy.cuda, part), call, fail)
    with pytest.raises(RuntimeError, match=f"{message}.*CuPy's reason"):
        Word2Vec(device="cuda")


def test_a_gpu_that_is_too_old_for_the_compiler(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    volta = SimpleNamespace(compute_capability="70")
    monkeypatch.setattr(emulated_cupy.cuda, "Device", lambda: volta)
    assert Word2Vec(device="cuda").device == "cuda"
    monkeypatch.setattr(emulated_cupy.cuda.nvrtc, "getVersion", lambda: (13, 0))
    with pytest.raises(RuntimeError, match=r"CUDA 13 .* 7\.0; install cupy-cuda12x"):
        Word2Vec(device="cuda")


@pytest.mark.usefixtures("gpu")
def test_a_forked_child_is_told_to_spawn(sentences, monkeypatch):
    model = small_model(sentences, **ON_GPU | {"epochs": 1})
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="spawn"):
        train_again(model, sentences)
    with pytest.raises(RuntimeError, match="spawn"):
        model.wv.most_similar_batch(["the"], device="cuda")


@pytest.mark.parametrize("skip_gram", [False, True])
def test_fewer_warps_where_they_would_overshoot(random, skip_gram):
    task = make_task(random, words=20_000, dim=1, skip_gram=skip_gram, shrink_windows=True)
    usual = choose_warps(task, 10**8, 0.025)
    crowded = replace(task, counts=np.append(10**6, task.counts[1:]), window=20)
    noisy = replace(task, noise=replace(task.noise, negatives=100))

    assert usual > 500
    assert choose_warps(task, 10**5, 0.025) < usual / 10
    assert choose_warps(task, 10**8, 0.1) <= usual / 4
    assert choose_warps(crowded, 10**8, 0.025) < usual / 4
    assert choose_warps(noisy, 10**8, 0.025) < usual / 2
    assert choose_warps(make_task(random, words=30, skip_gram=skip_gram), 10**8, 0.025) == 1
    assert choose_job_size(replace(noisy, window=100), usual) < choose_job_size(task, usual)
