"""From a head's logits to probabilities and labels."""

import numpy as np

from seqedge.runtime.bundle.manifest import Labelling
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.tasks.results import Classification


def softmax(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def classification(task: Labelling, logits: Floats, pieces: int = 1) -> Classification:
    match task.scoring:
        case "softmax":
            values = softmax(logits)
        case "sigmoid":
            values = np.exp(-np.logaddexp(0, -logits))
        case "raw":
            values = logits
    scores: dict[str, float] = {}
    for index in np.argsort(-logits, kind="stable"):
        scores.setdefault(task.labels[index], float(values[index]))  # ImageNet has two cranes
    label = next(iter(scores))
    return Classification(label, scores[label], scores, tuple(logits.tolist()), pieces)
