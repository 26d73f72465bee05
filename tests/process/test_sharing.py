"""Models in several threads and processes give what they give in one."""

import copy
import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import On, as_text, small_model
from subjects import LABELS, SENTENCES, SUBJECTS, answers_after_change, changed
from threadpoolctl import threadpool_info, threadpool_limits

from w2vbench import StarSpace
from w2vbench._runtime.threads import one_blas_thread

pytestmark = [
    pytest.mark.usefixtures("many_cores"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

PATIENCE = 600  # seconds, after which a child counts as hung


@pytest.fixture(params=SUBJECTS)
def subject(request):
    return SUBJECTS[request.param]


def forked(function):
    """Fork now. Return a call that makes the child run the function, and gives its result."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.recv() and theirs.send(function()), daemon=True)
    child.start()
    theirs.close()

    def run():
        ours.send(True)
        assert ours.poll(PATIENCE)
        result = ours.recv()
        child.join(PATIENCE)
        assert child.exitcode == 0
        return result

    return run


def in_fork(function):
    return forked(function)()


@pytest.fixture
def restless_threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.usefixtures("restless_threads")
def test_threads_query_one_model_at_once(subject):
    model, start = subject.make(), threading.Barrier(4, timeout=PATIENCE)
    expected = subject.ask(model)

    def ask(fresh):
        start.wait()
        return subject.ask(fresh)

    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):  # a copy has no caches, so the threads race to fill them
            assert list(pool.map(ask, [copy.deepcopy(model)] * 4)) == [expected] * 4


@pytest.mark.usefixtures("restless_threads")
def test_threads_train_models_of_their_own_at_once(subject):
    def work(_):
        return subject.ask(changed(subject, subject.make()))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [work(0)] * 3


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickled_model_answers_and_goes_on_alike(subject, protocol):
    model = subject.make()
    expected = subject.ask(model)
    twin = pickle.loads(pickle.dumps(model, protocol))
    assert type(twin) is subject.kind
    assert subject.ask(twin) == expected
    assert subject.ask(changed(subject, twin)) == subject.ask(changed(subject, model)) != expected


def test_fork_before_and_after_training(subject):
    made_by_child = in_fork(lambda: subject.ask(subject.make()))
    model = subject.make()
    assert made_by_child == subject.ask(model) == in_fork(lambda: subject.ask(model))
    changed_by_child = in_fork(lambda: subject.ask(changed(subject, model)))
    assert subject.ask(model) == made_by_child
    assert subject.ask(changed(subject, model)) == changed_by_child


@pytest.mark.parametrize("name", ["Word2Vec", "StarSpace"])
def test_fork_from_a_callback(name):
    subject, asked = SUBJECTS[name], []
    model = subject.make()

    def ask(_):
        asked.append((in_fork(lambda: subject.ask(model)), subject.ask(model)))

    if name == "Word2Vec":
        model.train(SENTENCES, total_examples=200, epochs=1, callbacks=[On(epoch_end=ask)])
    else:
        model.train(texts=SENTENCES, labels=LABELS, on_epoch=ask)
    [(of_child, of_parent)] = asked
    assert of_child == of_parent


def test_a_child_is_not_held_to_the_one_blas_thread_of_a_training_in_its_parent():
    def blas_threads():
        return [it["num_threads"] for it in threadpool_info() if it["user_api"] == "blas"]

    with threadpool_limits(2, "blas"):
        usual = blas_threads()
        with one_blas_thread():
            assert in_fork(blas_threads) == usual


def test_fork_while_another_thread_trains(subject):
    expected, done = subject.ask(subject.make()), threading.Event()

    def train():
        while not done.is_set():
            small_model(SENTENCES * 20, workers=2, epochs=1)
            small_model(SENTENCES, softmax=True, epochs=1)
            StarSpace(workers=2, epochs=1).train(texts=SENTENCES, labels=LABELS)

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(train)
        try:
            answers = [in_fork(lambda: subject.ask(subject.make())) for _ in range(3)]
        finally:
            done.set()
        training.result()
    assert answers == [expected] * 3


def test_a_child_that_reads_the_counted_corpus_takes_nothing_from_its_parent(write):
    corpus = write(as_text(SENTENCES) * 500)  # too long for its ids to stay in memory
    model = small_model(sample=1e-6)
    model.build_vocab(corpus_file=corpus)
    words, of_child = model.corpus_total_words, []

    def train():
        return model.train(corpus_file=corpus, total_words=words, epochs=1)[1]

    train_in_child = forked(train)

    def rate(progress, epoch):  # is called while the parent is in the middle of the ids
        if 0 < progress < 0.5 and not of_child:
            of_child.append(train_in_child())
        return 0.01

    model._get_next_alpha = rate
    assert [train(), *of_child] == [words, words]


@pytest.fixture(scope="module", params=["fork", "spawn"])
def pool(request):
    with multiprocessing.get_context(request.param).Pool(1) as pool:
        yield pool


def test_models_travel_to_a_pool_and_back(subject, pool):
    model = subject.make()
    assert pool.apply_async(subject.ask, [model]).get(PATIENCE) == subject.ask(model)
    returned = pool.apply_async(changed, [subject, model]).get(PATIENCE)
    assert subject.ask(returned) == answers_after_change(subject, model)


def test_embedded_candidates_travel_with_their_model(pool):
    model, texts = SUBJECTS["StarSpace"].make(), ["w1", "w2", "w3"]
    options = {"candidates": model.candidates(texts)}
    [hits] = pool.apply_async(model.recommend, [[texts[:1]]], options).get(PATIENCE)
    assert sorted(place for place, _ in hits) == [1, 2]


@pytest.fixture(scope="module")
def joblib():
    yield pytest.importorskip("joblib")
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()


def test_joblib_workers_query_mapped_arrays(joblib, subject):
    model = subject.make()
    parallel = joblib.Parallel(2, max_nbytes=0, timeout=PATIENCE)  # maps every array, read-only
    assert parallel([joblib.delayed(subject.ask)(model)] * 2) == [subject.ask(model)] * 2


@pytest.mark.parametrize("mmap_mode", [None, "c"])
def test_joblib_dumps_and_loads(joblib, subject, mmap_mode, tmp_path):
    model = subject.make()
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode)
    assert subject.ask(loaded) == subject.ask(model)
    assert subject.ask(changed(subject, loaded)) == answers_after_change(subject, model)


def test_training_in_joblib_workers_needs_the_option_that_the_error_names(joblib):
    subject = SUBJECTS["Word2Vec"]
    model = subject.make()
    calls = [joblib.delayed(changed)(subject, model)]
    with pytest.raises(ValueError, match="mmap_mode='c'"):
        joblib.Parallel(2, max_nbytes=0, timeout=PATIENCE)(calls)
    [returned] = joblib.Parallel(2, max_nbytes=0, mmap_mode="c", timeout=PATIENCE)(calls)
    assert subject.ask(returned) == answers_after_change(subject, model)
