"""How a Sentence Transformers checkpoint makes one vector of a text."""

import json
from pathlib import Path

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.settings import Settings, read_settings
from seqedge.runtime.bundle.manifest import Embedding, Pooling
from seqedge.runtime.errors import CheckpointError

_MODES: dict[str, Pooling] = {"cls": "first", "cls_token": "first", "mean": "mean", "mean_tokens": "mean"}


def embedding_task(checkpoint: Checkpoint) -> Embedding:
    """A checkpoint that says nothing gets the mean, as Sentence Transformers gives it."""
    modules = _modules(checkpoint)
    if unknown := modules.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise CheckpointError(f"{checkpoint.name} has a {min(unknown)} module, which is not supported.")
    text = checkpoint.sentence_config
    whole = read_settings(checkpoint.folder / "config_sentence_transformers.json")
    return Embedding(
        pooling=_pooling(checkpoint, modules["Pooling"]) if "Pooling" in modules else "mean",
        normalize="Normalize" in modules,
        lower_case=text.get("do_lower_case", False),
        prefix=whole.part("prompts").get(whole.get("default_prompt_name", ""), ""),
    )


def _modules(checkpoint: Checkpoint) -> dict[str, str]:
    """Each module's folder, by its class."""
    if not checkpoint.has("modules.json"):
        return {}
    try:
        listed = json.loads(checkpoint.read("modules.json"))
        return {module["type"].rpartition(".")[2]: Path(module["path"]).name for module in listed}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise CheckpointError(f"The modules.json of {checkpoint.name} can't be read: {error!r}.") from error


def _pooling(checkpoint: Checkpoint, folder: str) -> Pooling:
    name = f"{folder}/config.json"
    if not checkpoint.has(name):
        raise CheckpointError(f"{checkpoint.name} has no {name}, which says how to pool its embeddings.")
    values = read_settings(checkpoint.folder / name).values
    # Early releases have a flag for each mode.
    flagged = [key.removeprefix("pooling_mode_") for key in values if "_mode_" in key and values[key]]
    settings = Settings(name, {"pooling_mode": "+".join(flagged), **values})
    settings.choice("include_prompt", {True: None}, True)
    return settings.choice("pooling_mode", _MODES, None)
