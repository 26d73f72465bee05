"""word2vec in plain NumPy and float64, one small step at a time."""

import numpy as np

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


class Reference:
    """Trains copies of a task's weights on whole windows, with the negatives it is given."""

    def __init__(self, task, negatives, rate, group=1, spacing=1):
        self.task, self.rate, self.group, self.spacing = task, rate, group, spacing
        self.negatives = iter(negatives)
        self.inputs = task.input_vectors.astype(float)
        self.noise = task.noise and task.noise.vectors.astype(float)
        self.nodes = task.tree and task.tree.vectors.astype(float)
        self.loss = 0.0

    def weights(self):
        return [part for part in (self.inputs, self.noise, self.nodes) if part is not None]

    def train(self, sentences):
        windows = []
        for sentence in sentences:
            for place, centre in enumerate(sentence):
                left = sentence[max(place - self.task.window, 0) : place]
                right = sentence[place + 1 : place + 1 + self.task.window]
                # The kernel moves the first neighbour to the centre's place.
                windows.append((centre, left[1:] + left[:1] + right))
        if self.task.skip_gram:
            for centre, neighbours in windows:
                for group in pieces(neighbours, self.group):
                    self._skip_gram(centre, group)
        else:
            size = self.group * self.spacing
            for start in range(0, len(windows), size):
                self._cbow(windows[start : start + size])

    def _lock(self, word):
        locks = self.task.locks
        return 1 if locks is None else locks[word % len(locks)]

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
                self.inputs[word] += self._lock(word) * change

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
                self.inputs[word] += self._lock(word) * share * change

    def _along_path(self, hidden, moved, word):
        tree = self.task.tree
        path = slice(*tree.path_starts[word : word + 2])
        outputs = list(zip(tree.nodes[path], 1 - tree.turns[path], strict=True))
        for tile in pieces(outputs, TILE_OUTPUTS):
            self._step(self.nodes, hidden, moved, [tile] * len(hidden))

    def _step(self, table, hidden, moved, outputs, own_targets=False):
        """Score every input against its (row, label) outputs, where a label of None means skip.
        Then, one input after another, move both sides."""
        steps, held, starts = [[] for _ in hidden], {}, table.copy()
        for vector, own_outputs, own_steps in zip(hidden, outputs, steps, strict=True):
            for slot, (row, label) in enumerate(own_outputs):
                if label is not None and abs(vector @ table[row]) < SATURATED:
                    self.loss += pair_loss(vector, table[row], label)
                    size = self.rate * pair_error(vector, table[row], label)
                    own_steps.append((row, label, slot, size))
                    held.setdefault((row, slot), table[row].copy())
        for vector, destination, own_steps in zip(hidden, moved, steps, strict=True):
            before = vector.copy()
            for row, label, slot, size in own_steps:
                # A tile holds each shared output apart, even if two of them are the same row.
                output = table[row] if own_targets and label else held[row, slot]
                destination += size * output
                output += size * before
        for (row, _), output in held.items():
            table[row] += output - starts[row]
