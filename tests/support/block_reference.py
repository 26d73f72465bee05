"""Skip-gram by blocks with merged negatives, in plain NumPy and float64, on whole windows."""

import numpy as np
from reference import SATURATED, pieces, without_repeats
from scipy.special import expit

INPUTS, TARGETS, NEGATIVES = 4, 16, 8
MASK = 2**64 - 1


def random_at(seed, position):
    """The kernels' generator."""
    z = (seed + position * 0x9E3779B97F4A7C15) & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


class BlockReference:
    """Trains copies of a task's weights, with the stream of negatives that it is given."""

    def __init__(self, task, approximations, job, negatives):
        self.task, self.merging, self.rate = task, approximations.merging, job.start_rate
        self.free_repeats, self.negatives = approximations.free_repeats, iter(negatives)
        self.seed = random_at(random_at(job.seed, 1), job.position)
        self.inputs, self.outputs = (weights.astype(float) for weights in task.weights())
        self.mean_input, self.mean_negative = np.zeros((2, self.inputs.shape[1]))
        self.loss = self.examples = self.scale = self.seen = 0

    def train(self, sentences):
        position, window = 0, self.task.window
        for sentence in sentences:
            first = 0
            while first < len(sentence):
                size = without_repeats(sentence[first:][: min(INPUTS, self.merging.group)], 0, 0)
                places = np.arange(first, first + size)
                near = list(
                    range(max(first - window, 0), min(first + size + window, len(sentence)))
                )
                while near:
                    part = next(pieces(near, TARGETS))
                    count = without_repeats([sentence[i] for i in part], self.free_repeats, 0)
                    distances = abs(np.array(part[:count])[:, None] - places)
                    labels = ((distances > 0) & (distances <= window)).astype(float)
                    if labels.any():
                        words = ([sentence[i] for i in them] for them in (places, part[:count]))
                        self._block(*words, labels, random_at(self.seed, position + first) % INPUTS)
                    near = near[count:]
                first += size
            position += len(sentence)

    def _block(self, words, targets, labels, chosen):
        priors = self.merging.priors.astype(float)
        negatives, pairs = self.task.noise.negatives, labels.sum(axis=0)
        self.examples += pairs.sum()
        self.seen = min(self.seen + pairs.sum(), self.merging.span)
        if chosen < len(words):
            share = min(INPUTS * pairs[chosen] / self.seen, 1)
            self.mean_input += share * (self.inputs[words[chosen]] - self.mean_input)

        due = pairs.sum() * negatives * INPUTS / (len(words) * max(self.merging.group, INPUTS))
        draws = max(len(targets) + int(due) + 2, len(targets) + 4) // 4 * 4 - len(targets)
        weight, excess = negatives / draws, 0
        # An example is an output, with its labels and weights for each input.
        tile = list(zip(targets, labels, labels, strict=True))

        def example(word):
            other_pairs = labels[np.array(targets) != word].sum(axis=0)
            return word, weight * pairs * self.scale * priors[word], weight * other_pairs

        while draws:
            count = -(-(len(tile) + min(draws, NEGATIVES)) // 4) * 4 - len(tile)
            drawn = [next(self.negatives) for _ in range(count)]
            share, last = pairs.sum() / self.seen * bool(tile), self.outputs[drawn[-1]]
            self.mean_negative += share * (priors[drawn[-1]] * last - self.mean_negative)
            shift = -np.outer(pairs, self.mean_negative) * self.rate * self.scale * negatives
            excess += self._tile(words, tile, list(map(example, drawn)), shift * bool(tile))
            tile, draws = [], draws - count
        self.scale = np.clip(self.scale + excess / self.merging.span, 0, 1)

    def _tile(self, words, targets, negatives, input_shift):
        """Score all the examples and then apply them. Return the negatives' excess over labels."""
        examples, hidden, excess = targets + negatives, self.inputs[words], 0
        all_scores = self.outputs[[word for word, _, _ in examples]] @ hidden.T
        hidden += input_shift / 2
        for number, (word, labels, weights) in enumerate(examples):
            scores, output = all_scores[number], self.outputs[word]
            is_usual = abs(scores) < SATURATED
            errors = labels - weights * np.where(is_usual, expit(scores), scores > 0)
            self.loss += weights @ np.where(is_usual, np.logaddexp(0, scores), scores.clip(0))
            if number < len(targets):
                self.loss -= labels @ scores
            else:
                excess -= errors.sum()
                output -= self.rate * labels.sum() * self.mean_input
            for vector, size in zip(hidden, self.rate * errors, strict=True):
                vector[:], output[:] = vector + size * output, output + size * vector
        self.inputs[words] = hidden + input_shift / 2
        return excess
