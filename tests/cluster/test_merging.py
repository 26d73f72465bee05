from itertools import pairwise

import numpy as np
import pytest
from builders import zipf_sentences

from w2vbench import Word2Vec
from w2vbench._exchange import add_rows, find_changes

pytest.importorskip("distributed")

from w2vbench.backends.dask import merging, round_tasks, rounds, workers
from w2vbench.backends.dask.usage import Usage


@pytest.mark.parametrize("dim", [1, 7, 100])
def test_changes_are_found_and_added_as_numpy_would(random, dim):
    old = random.normal(size=(50, dim)).astype(np.float32)
    new, moved = old.copy(), random.random(50) < 0.5
    new[moved, -1] += 1
    rows, scales = np.arange(0, 50, 2), random.random(25).astype(np.float32)
    places, changes = find_changes(new, rows, old[rows], scales)
    np.testing.assert_array_equal(places, np.flatnonzero(moved[rows]))
    np.testing.assert_allclose(changes, ((new - old)[rows] * scales[:, None])[places])
    expected = old.copy()
    expected[rows[places]] += changes
    add_rows(old, rows[places], changes)
    np.testing.assert_array_equal(old, expected)


@pytest.mark.parametrize("row", [-1, 3])
def test_rows_outside_the_table_are_refused(row):
    table, values = np.zeros((3, 4), np.float32), np.ones((1, 4), np.float32)
    with pytest.raises(IndexError):
        add_rows(table, np.array([row]), values)
    with pytest.raises(IndexError):
        find_changes(table, np.array([row]), values, np.ones(1, np.float32))


def test_arrays_from_a_message_are_aligned_for_the_kernels():
    rows = np.frombuffer(b" " + np.arange(3).tobytes(), np.int64, offset=1)
    assert not rows.flags.aligned
    taken, alone = workers._run(lambda *given: given, round_tasks.Taken(rows, rows), rows)
    for array in (*taken, alone):
        assert array.flags.aligned
        assert array.tolist() == [0, 1, 2]


def change(values):
    values = np.array(values, np.float32)
    return merging.Change.of(np.arange(len(values)), values, np.ones(len(values), np.float32))


def test_different_changes_add_up_and_equal_ones_do_not():
    block = np.ones((3, 4), np.float32)
    merged = merging.merge(
        block, *(change([axis, [1, 0, 0, 0]]) for axis in np.eye(4)), max_merge_gain=1.5
    )
    np.testing.assert_allclose(merged - block, [[1, 1, 1, 1], [1.5, 0, 0, 0], [0] * 4])
    assert (block == 1).all()


@pytest.fixture
def task(random):
    model = Word2Vec(zipf_sentences(random, 2000), min_count=1, sample=0, epochs=3, hs=1)
    return model._make_task()


def test_rare_rows_add_up_and_frequent_ones_are_averaged(task):
    counts = np.ones(len(task.counts), np.int64)
    counts[:2] = 10**8
    others = counts * 3
    others[1] = 0
    turn = rounds.Round(100, 4, 0, 1, 0.025, 0.025, lr_multiplier=1, weight=1, max_merge_gain=1.5)
    scales = merging.merge_scales(Usage.of(task), task, counts, counts + others, turn)
    assert scales[[0, 1, 2]] == pytest.approx([1 / 4, 1, 1], rel=0.02)


def test_usage_follows_the_noise_and_the_tree(task):
    usage = Usage.of(task)
    shares = task.counts**0.75
    np.testing.assert_allclose(usage.noise, 5 * shares / shares.sum(), rtol=1e-4)
    nodes = usage.of_weights(task.counts, usage.draws(task.counts))[2]
    assert nodes.max() == pytest.approx(task.counts.sum())  # the root


def test_the_chosen_negatives_keep_the_noise_distribution(task):
    usage = Usage.of(task)
    setup, ids = round_tasks.Setup(usage, 2, 1, False), np.full(100, 2, np.uint32)
    plans = [round_tasks.plan_piece(setup, ids, seed) for seed in range(3000)]
    assert np.mean([np.count_nonzero(plan.noise) for plan in plans]) < len(usage.noise) / 2
    mean = np.mean([plan.noise for plan in plans], axis=0)
    np.testing.assert_allclose(mean, 100 * usage.noise, atol=0.15)


@pytest.mark.parametrize("seed", range(40))
def test_rounds_cover_the_corpus_once_with_the_models_rates(seed):
    random = np.random.default_rng(seed)
    ids, count = int(10 ** random.uniform(0, 11)), int(random.integers(1, 20))
    epochs, is_untrained = int(random.integers(1, 9)), seed % 4 < 2
    plan = rounds.plan_rounds(
        ids, count, seed % 2 == 0, lambda done: 0.02 - done / 100, epochs, is_untrained
    )
    spans = [turn.span(replica) for replica in range(count) for turn in plan]
    assert (spans[0][0], spans[-1][1]) == (0, ids)
    assert all(first[1] == second[0] >= first[0] for first, second in pairwise(spans))
    assert max(stop - start for start, stop in spans) <= rounds.LONGEST_PIECE + 1
    assert (plan[0].start_rate, plan[-1].end_rate) == (0.02, 0.01)
