from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from kernel_inputs import make_job, make_task

from w2vbench.backends.cpu.sampling import train_hogwild, train_synchronous
from w2vbench.training.approximations import Approximations

APPROXIMATIONS = Approximations(group=4, spacing=2, reuse=2, ring_size=20, top_skips=2)


def changes_alone(task, job):
    alone = deepcopy(task)
    list(train_hogwild(alone, [job], APPROXIMATIONS, 1, 1))
    return [new - old for new, old in zip(alone.weights(), task.weights(), strict=True)]


@pytest.mark.parametrize("skip_gram", [False, True])
@pytest.mark.parametrize("dim", [3, 21])
@pytest.mark.parametrize("replicas", [1, 2, 5])
def test_each_round_adds_up_what_its_jobs_would_do_alone(
    simd, many_cores, random, skip_gram, dim, replicas
):
    task = make_task(random, 80, dim, hs=True, scale=0.5, skip_gram=skip_gram)
    jobs = [make_job([random.integers(80, size=12).tolist()], seed) for seed in range(7)]
    expected = deepcopy(task)
    for start in range(0, len(jobs), replicas):
        for changes in [changes_alone(expected, job) for job in jobs[start : start + replicas]]:
            for weights, change in zip(expected.weights(), changes, strict=True):
                weights += change

    results = list(
        train_synchronous(task, jobs, replace(APPROXIMATIONS, summed_uses=1e9), replicas)
    )

    assert [result.trained_words for result in results] == [12] * 7
    for ours, weights in zip(task.weights(), expected.weights(), strict=True):
        np.testing.assert_allclose(ours, weights, atol=1e-4)


def test_rows_that_all_jobs_use_often_take_less_than_the_sum_of_their_changes(simd, random):
    task = make_task(random, words=4)
    jobs = [make_job([random.integers(4, size=200).tolist()], seed) for seed in range(3)]
    changes = np.mean([changes_alone(task, job) for job in jobs], axis=0)
    expected = np.array(task.weights()) + 1.5 * changes
    list(train_synchronous(task, jobs, replace(APPROXIMATIONS, summed_uses=48), 3))
    np.testing.assert_allclose(task.weights(), expected, atol=1e-4)
