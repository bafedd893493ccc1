"""The heads on a text encoder: which of them a checkpoint has, and the tasks that they make."""

from dataclasses import dataclass, replace

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.labels import labelling
from seqedge.exporters.checkpoint.pooling import embedding_task
from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families.description import Description, Weights, linear, norm
from seqedge.runtime.bundle.manifest import Labelling, Task
from seqedge.runtime.bundle.spec import EncoderSpec, HeadActivation
from seqedge.runtime.errors import CheckpointError


@dataclass(frozen=True, kw_only=True)
class HeadNames:
    """The modules of a family's heads."""

    pooler: str  # the hidden layer between the first token and a classifier
    pooler_activation: HeadActivation = "tanh"
    classifier: str = "classifier"
    next_sentence: str = "next_sentence"
    word_transform: str
    word_norm: str
    word_output: str
    word_bias: str


def with_heads(
    checkpoint: Checkpoint, bare: EncoderSpec, encoder: Weights, names: HeadNames, root: str, table_width: int
) -> Description:
    state = checkpoint.state
    tasks, classifier = _tasks(checkpoint, names)
    is_pooled = any(task.name in ("classify", "next-sentence") for task in tasks)
    spec = replace(
        bare,
        labels=state.length(f"{classifier}.weight") if classifier else 0,
        label_activation=names.pooler_activation if is_pooled else None,
        predicts_words=tasks[0].name == "fill-mask",
    )

    def weights() -> Weights:
        yield from encoder
        if is_pooled:
            yield from linear(state, "head.pooler", names.pooler, spec.width, spec.width)
        if classifier:
            yield from linear(state, "head.labels", classifier, spec.labels, spec.width)
        if spec.predicts_words:
            yield from _word_weights(state, spec, names, root, table_width)
        # What is left of pre-training.
        state.ignore_modules(f"{root}pooler", names.next_sentence)
        state.ignore_modules(names.word_transform, names.word_norm, names.word_output)
        state.ignore(names.word_bias)

    return Description(spec, weights(), tasks)


def _tasks(checkpoint: Checkpoint, names: HeadNames) -> tuple[tuple[Task, ...], str | None]:
    """Also the module that gives their labels, if they have any."""
    config, state, architecture = checkpoint.config, checkpoint.state, checkpoint.architecture
    if architecture.endswith("ForSequenceClassification"):
        return (labelling(config, "classify", state.length(f"{names.classifier}.weight")),), names.classifier
    if architecture.endswith("ForTokenClassification"):
        return (labelling(config, "entities", state.length("classifier.weight")),), "classifier"
    if architecture.endswith("ForQuestionAnswering"):
        return (Labelling("answer"),), "qa_outputs"
    if architecture.endswith(("ForMultipleChoice", "ForCausalLM", "LMHeadModel")):
        raise CheckpointError(f"{checkpoint.name} has the unsupported architecture {architecture!r}.")
    tasks: list[Task] = []
    if not checkpoint.has("modules.json"):
        if f"{names.word_transform}.weight" in state:
            config.choice("tie_word_embeddings", {True: None}, True)
            tasks.append(Labelling("fill-mask"))
        if f"{names.next_sentence}.weight" in state:
            return (*tasks, Labelling("next-sentence", ("next", "not next"))), names.next_sentence
    return tuple(tasks) or (embedding_task(checkpoint),), None


def _word_weights(state: State, spec: EncoderSpec, names: HeadNames, root: str, width: int) -> Weights:
    output = f"{names.word_output}.weight"
    if output in state and not state.same(output, f"{root}embeddings.word_embeddings.weight"):
        raise CheckpointError(f"The weight {output} differs from the embeddings, to which it must be tied.")
    yield from linear(state, "head.words", names.word_transform, width, spec.width)
    yield from norm(state, spec, "head.words.norm", names.word_norm, width=width)
    bias = state.first(names.word_bias, f"{names.word_output}.bias")
    yield "output.bias", state.take(bias, spec.encoder.vocabulary)
