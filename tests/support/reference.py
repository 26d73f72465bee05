"""word2vec in plain NumPy and float64, one small step at a time."""

from collections import deque
from itertools import combinations, cycle

import numpy as np
from scipy.special import log_softmax

SATURATED = 6
TILE_OUTPUTS = 6


def pair_loss(hidden, output, label):
    score = hidden @ output
    return np.logaddexp(0, -score if label else score)


def pair_error(hidden, output, label):
    """Minus the derivative of `pair_loss` by the score."""
    return label - 1 / (1 + np.exp(-(hidden @ output)))


def pieces(items, most):
    """Cut a list into pieces of at most `most`, the last two about equal."""
    while items:
        size = len(items) if len(items) <= most else min(most, (len(items) + 1) // 2)
        yield items[:size]
        items = items[size:]


def without_repeats(words, free, share, before=()):
    """Return how many words come before the first that makes too many pairs of equal ones."""
    for size in range(1, len(words) + 1):
        pairs = sum(a == b for a, b in combinations(words[:size], 2))
        pairs += sum(map(list(before).count, words[:size]))
        if pairs > max(free + share * size, 0):
            return max(size - 1, 1)
    return len(words)


def whole_windows(sentences, window):
    """Yield each word with its neighbours."""
    for sentence in sentences:
        for place, centre in enumerate(sentence):
            left = sentence[max(place - window, 0) : place]
            # The kernel moves the first neighbour to the centre's place.
            yield centre, left[1:] + left[:1] + sentence[place + 1 : place + 1 + window]


def lock_of(task, word):
    return 1 if task.locks is None else task.locks[word % len(task.locks)]


class Reference:
    """Trains copies of a task's weights on whole windows, with the negatives it is given."""

    def __init__(
        self, task, negatives, rate, group=1, spacing=1, top_skips=0, repeats=(0, 0), lookback=0
    ):
        self.repeats, self.lookback = repeats, lookback
        self.task, self.rate, self.group, self.spacing = task, rate, group, spacing
        self.negatives = iter(negatives)
        self.inputs = task.input_vectors.astype(float)
        self.noise = task.noise and task.noise.vectors.astype(float)
        if task.noise and task.noise.vectors is task.input_vectors:
            self.noise = self.inputs
        self.top_rests = cycle([False] + [True] * top_skips)
        self.nodes = task.tree and task.tree.vectors.astype(float)
        self.loss = 0.0

    def weights(self):
        return [part for part in (self.inputs, self.noise, self.nodes) if part is not None]

    def train(self, sentences):
        windows = list(whole_windows(sentences, self.task.window))
        sizes = [len(neighbours) for _, neighbours in windows]
        self.examples = sum(sizes) if self.task.skip_gram else np.count_nonzero(sizes)
        if self.task.skip_gram:
            for centre, neighbours in windows:
                while neighbours:
                    size = without_repeats(next(pieces(neighbours, self.group)), *self.repeats)
                    self._skip_gram(centre, neighbours[:size])
                    neighbours = neighbours[size:]
        else:
            before = deque(maxlen=self.lookback)
            while windows:
                centres = [centre for centre, _ in windows[: self.group * self.spacing]]
                size = without_repeats(centres, *self.repeats, before)
                before += centres[:size]
                self._cbow(windows[:size])
                windows = windows[size:]

    def _skip_gram(self, centre, words):
        hidden = [self.inputs[word] for word in words]
        moved = hidden if self.task.locks is None else list(np.zeros_like(hidden))
        if self.task.tree:
            self._along_path(hidden, moved, centre)
        if self.task.noise:
            outputs = [(centre, 1)] + [(n, 0) for n in next(self.negatives) if n != centre]
            for tile in pieces(outputs, TILE_OUTPUTS):
                self._step(self.noise, hidden, moved, [tile] * len(words))
        if self.task.locks is not None:
            for word, change in zip(words, moved, strict=True):
                self.inputs[word] += lock_of(self.task, word) * change

    def _cbow(self, windows):
        combine = np.mean if self.task.cbow_mean else np.sum
        hidden = [combine(self.inputs[words], axis=0) if words else None for _, words in windows]
        changes = np.zeros((len(windows), self.inputs.shape[1]))
        for offset in range(self.spacing):
            group = [b for b in range(offset, len(windows), self.spacing) if windows[b][1]]
            centres = [windows[b][0] for b in group]
            if self.task.tree:
                for b, centre in zip(group, centres, strict=True):
                    self._along_path([hidden[b]], [changes[b]], centre)
            if self.task.noise and group:
                for tile in pieces([None, *next(self.negatives)], TILE_OUTPUTS):
                    outputs = [
                        [
                            (centre, 1) if n is None else (n, None if n == centre else 0)
                            for n in tile
                        ]
                        for centre in centres
                    ]
                    rows = [hidden[b] for b in group], [changes[b] for b in group]
                    self._step(self.noise, *rows, outputs, own_targets=True)
        for (_, words), change in zip(windows, changes, strict=True):
            for word in words:
                share = 1 if self.task.cbow_mean else 1 / len(words)
                self.inputs[word] += lock_of(self.task, word) * share * change

    def _along_path(self, hidden, moved, word):
        paths = self.task.tree.paths
        path = slice(*paths.starts[word : word + 2])
        outputs = list(zip(paths.nodes[path], 1 - paths.codes[path], strict=True))
        if next(self.top_rests):
            top, outputs = outputs[:TILE_OUTPUTS], outputs[TILE_OUTPUTS:]
            self._step(self.nodes, hidden, moved, [top] * len(hidden), freezes_outputs=True)
        for tile in pieces(outputs, TILE_OUTPUTS):
            self._step(self.nodes, hidden, moved, [tile] * len(hidden))

    def _step(self, table, hidden, moved, outputs, own_targets=False, freezes_outputs=False):
        """Score every input against its (row, label) outputs, where a label of None means skip.
        Then, one input after another, move both sides."""
        steps, held, starts = [[] for _ in hidden], {}, table.copy()
        for vector, own_outputs, own_steps in zip(hidden, outputs, steps, strict=True):
            for slot, (row, label) in enumerate(own_outputs):
                if label is None:
                    continue
                score = vector @ table[row]
                is_blunder = abs(score) >= SATURATED and (score > 0) != label
                if abs(score) < SATURATED:
                    self.loss += pair_loss(vector, table[row], label)
                    size = self.rate * pair_error(vector, table[row], label)
                elif is_blunder:
                    self.loss += abs(score)
                    size = -self.rate * np.sign(score)
                if abs(score) < SATURATED or (is_blunder and self.noise is self.inputs):
                    own_steps.append((row, label, slot, size))
                    held.setdefault((row, slot), table[row].copy())
        for vector, destination, own_steps in zip(hidden, moved, steps, strict=True):
            before = vector.copy()
            for row, label, slot, size in own_steps:
                # A tile holds each shared output apart, even if two of them are the same row.
                output = table[row] if own_targets and label else held[row, slot]
                destination += size * output
                output += 0 if freezes_outputs else size * before
        for (row, _), output in held.items():
            table[row] += output - starts[row]


class SoftmaxReference:
    """Trains copies of a task's weights by the exact softmax, `pool` windows in each step."""

    def __init__(self, task, rate, pool, damping):
        self.task, self.rate, self.pool, self.damping = task, rate, pool, damping
        self.inputs = task.input_vectors.astype(float)
        is_tied = task.softmax.vectors is task.input_vectors
        self.outputs = self.inputs if is_tied else task.softmax.vectors.astype(float)
        self.loss, self.examples = 0.0, 0

    def weights(self):
        return [self.inputs, self.outputs]

    def train(self, sentences):
        windows = [window for window in whole_windows(sentences, self.task.window) if window[1]]
        for start in range(0, len(windows), self.pool):
            batch = windows[start : start + self.pool]
            if self.task.skip_gram:
                self._step([([centre], word) for centre, words in batch for word in words])
            else:
                self._step([(words, centre) for centre, words in batch])

    def _step(self, examples):
        changes = np.zeros((2, *self.inputs.shape))
        curvature = np.zeros((2, len(self.inputs)))
        for words, target in examples:
            share = 1 / len(words)
            hidden = self.inputs[words].sum(axis=0) * (share if self.task.cbow_mean else 1)
            log_chances = log_softmax(self.outputs @ hidden)
            observed, expected = np.arange(len(self.outputs)) == target, np.exp(log_chances)
            self.loss -= log_chances[target]
            self.examples += 1
            changes[1] += np.outer(observed - expected, hidden)
            curvature[1] += (observed + expected) * (1 + hidden @ hidden)
            for word in words:
                scale = lock_of(self.task, word) * (1 if self.task.cbow_mean else share)
                changes[0, word] += scale * (observed - expected) @ self.outputs
                curvature[0, word] += 1 + self.outputs[target] @ self.outputs[target]
        changes *= (self.rate / (1 + self.rate * self.damping * curvature))[:, :, None]
        self.inputs += changes[0]
        self.outputs += changes[1]
