import copy
import subprocess
import sys

import numpy as np
import pytest

from w2vbench.callbacks import Checkpoint, EarlyStopping
from w2vbench.starspace import StarSpace, Task

EVENTS = ["on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end"]


class Callback:
    """Records each event with the number of epochs done, and runs the function given for it."""

    def __init__(self, **actions):
        self.seen, self.actions = [], actions

    def __getattr__(self, event):
        if event not in EVENTS:
            raise AttributeError(event)

        def handle(model):
            self.seen.append((event.removeprefix("on_"), len(model.history)))
            self.actions.get(event, id)(model)

        return handle


@pytest.fixture
def task(topics):
    return Task(texts=topics[0], labels=topics[1])


def answers(model):
    return model.predict(["owl", "saw plum"], 3), model.label_vectors.vectors.tolist()


def stop(model):
    model.stop_training = True


def test_events_come_in_order_and_change_nothing(task):
    callback = Callback()
    model = StarSpace(epochs=2).train(
        task, callbacks=iter([callback]), on_epoch=lambda epoch: callback.seen.append(epoch.number)
    )
    assert callback.seen == [
        ("train_begin", 0),
        *[("epoch_begin", 0), 1, ("epoch_end", 1)],
        *[("epoch_begin", 1), 2, ("epoch_end", 2)],
        ("train_end", 2),
    ]
    assert answers(model) == answers(StarSpace(epochs=2).train(task))


def test_predictions_are_current_at_every_event(task):
    seen = []

    def check(model):
        seen.append(answers(model))
        assert seen[-1] == answers(copy.deepcopy(model))  # a copy has no cache

    model = StarSpace(epochs=1).train(texts=["owl", "cod"], labels=["bird", "fish"])
    answers(model)
    model.settings.epochs = 3
    model.train(task, callbacks=[Callback(**dict.fromkeys(EVENTS, check))])
    assert len(set(map(str, seen))) == 4
    assert seen[-1] == answers(model)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("on_train_begin", [("train_end", 0)]),
        ("on_epoch_begin", [("epoch_begin", 0), ("train_end", 0)]),
        ("on_epoch_end", [("epoch_begin", 0), ("epoch_end", 1), ("train_end", 1)]),
    ],
)
def test_a_callback_stops_only_this_training(task, event, expected):
    callback = Callback(**{event: stop})
    model = StarSpace(epochs=3).train(task, callbacks=[callback])
    assert callback.seen[1:] == expected
    assert len(model.train(task).history) == 3


def test_early_stopping_restores_the_best_epoch_and_a_checkpoint_saves_it(task, tmp_path):
    scores, seen = iter([1, 3, 2, 2] * 2), []

    def score(model):
        seen.append(answers(model))
        return next(scores)

    stopping = EarlyStopping(score)
    callbacks = [Checkpoint(tmp_path / "model"), stopping, Callback(on_train_end=answers)]
    model = StarSpace(epochs=9, share_table=False)
    for _ in range(2):  # a second run must not start from the first one's scores
        model.train(task, callbacks=callbacks)
        assert (stopping.scores, stopping.best_epoch, len(model.history)) == ([1, 3, 2, 2], 1, 4)
        assert answers(model) == answers(StarSpace.load(tmp_path / "model")) == seen[-3] != seen[-1]


def test_early_stopping_follows_the_loss_by_default(task):
    stopping = EarlyStopping(min_delta=100)
    model = StarSpace(epochs=9).train(task, callbacks=[stopping])
    assert stopping.scores == [-epoch.loss for epoch in model.history]
    assert len(model.history) == 3


def test_an_interrupted_run_leaves_its_last_checkpoint(task, tmp_path):
    seen = []

    def interrupt(model):
        seen.append(answers(model))
        if len(model.history) == 4:
            raise KeyboardInterrupt

    callbacks = [Checkpoint(tmp_path / "model", every=2), Callback(on_epoch_end=interrupt)]
    with pytest.raises(KeyboardInterrupt):
        StarSpace(epochs=9).train(task, callbacks=callbacks)
    assert answers(StarSpace.load(tmp_path / "model")) == seen[1]


def test_diverged_rows_never_replace_a_checkpoint(task, tmp_path):
    def spoil(model):
        if len(model.history) == 2:
            model._trained.tables[0][0, 0] = np.inf

    callbacks = [Checkpoint(tmp_path / "model"), Callback(on_epoch_end=spoil)]
    with pytest.raises(FloatingPointError, match="diverged"):
        StarSpace(epochs=3).train(task, callbacks=callbacks)
    assert StarSpace.load(tmp_path / "model").predict(["owl"])[0]


def test_a_function_is_refused_before_the_model_changes(task):
    model = StarSpace()
    with pytest.raises(TypeError, match="on_epoch="):
        model.train(task, callbacks=[print])
    assert "untrained" in repr(model)


def test_callbacks_need_no_gensim():
    code = (
        "import sys, types, w2vbench; "
        f"callback = types.SimpleNamespace(**dict.fromkeys({EVENTS}, id)); "
        "w2vbench.StarSpace(epochs=1).train(texts=['a'], labels=['x'], callbacks=[callback]); "
        "sys.exit('gensim' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
