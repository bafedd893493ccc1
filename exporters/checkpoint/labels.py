"""A classifier's labels, and how its logits become scores."""

from seqedge.exporters.checkpoint.settings import Settings
from seqedge.runtime.bundle.manifest import Labelling, LabellingName, Scoring

_SCORING: dict[str, Scoring] = {
    "single_label_classification": "softmax",
    "multi_label_classification": "sigmoid",
    "regression": "raw",
}


def labelling(config: Settings, name: LabellingName, count: int) -> Labelling:
    named: dict[str, object] = config.get("id2label", {})
    labels = tuple(str(named.get(str(index), f"LABEL_{index}")) for index in range(count))
    # As in training: Transformers takes a classifier with one output for a regression.
    usual = "regression" if count == 1 else "single_label_classification"
    return Labelling(name, labels, config.choice("problem_type", _SCORING, usual))
