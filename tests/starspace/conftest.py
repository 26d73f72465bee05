import numpy as np
import pytest

TOPICS = {
    "fruit": "apple pear plum cherry melon grape",
    "tool": "saw drill hammer wrench chisel file",
    "bird": "crow finch owl swan heron wren",
}


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """Makes training repeatable, unless a test asks for `many_cores`."""
    monkeypatch.setattr("w2vbench._runtime.machine.usable_cores", lambda: 1)


@pytest.fixture
def topics():
    """90 texts of three words on one topic and one on none, with their labels."""
    random = np.random.default_rng(0)
    labels = list(TOPICS) * 30
    texts = [" ".join([*random.choice(TOPICS[label].split(), 3), "the"]) for label in labels]
    return texts, labels


@pytest.fixture
def labelled(topics):
    return "".join(f"__label__{label} {text}\n" for text, label in zip(*topics, strict=True))


@pytest.fixture
def groups():
    """90 lists of four items of one topic."""
    random = np.random.default_rng(0)
    return [random.choice(t.split(), 4, replace=False).tolist() for t in [*TOPICS.values()] * 30]


@pytest.fixture
def topic_of():
    return {word: topic for topic, words in TOPICS.items() for word in words.split()}
