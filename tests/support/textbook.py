"""word2vec as Mikolov et al. (2013) describe it, with nothing of the kernels' batches or tiles."""

import numpy as np


def train(task, sentences, rate, negatives):
    """Return the weights after one pass of SGD. `negatives` yields those of each example."""
    weights = [table.astype(float) for table in task.weights()]
    inputs, outputs = weights[0], weights[1]

    def step(context, centre):
        hidden = inputs[context].mean(axis=0)
        if task.tree:
            path = slice(*task.tree.paths.starts[centre : centre + 2])
            rows, labels = task.tree.paths.nodes[path], 1 - task.tree.paths.codes[path]
        else:
            rows = [centre, *(word for word in next(negatives) if word != centre)]
            labels = np.arange(len(rows)) == 0
        errors = rate * (labels - 1 / (1 + np.exp(-outputs[rows] @ hidden)))
        np.add.at(inputs, context, errors @ outputs[rows])
        np.add.at(outputs, rows, np.outer(errors, hidden))

    for sentence in sentences:
        for index, centre in enumerate(sentence):
            before = sentence[max(index - task.window, 0) : index]
            context = before + sentence[index + 1 : index + 1 + task.window]
            for words in [[word] for word in context] if task.skip_gram else [context]:
                if words:
                    step(words, centre)
    return weights
