"""From a model's name to a loaded model, for `Translator` and `Runner` alike."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from seqedge.models.cache import bundle_for
from seqedge.runtime.bundle.folder import Bundle, open_any_bundle, open_bundle
from seqedge.runtime.devices.choice import require
from seqedge.runtime.devices.device import parse_device
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import Resources
from seqedge.translation.texts import checked_text

if TYPE_CHECKING:
    from seqedge.runtime.models.encoder_model import EncoderModel

ModelName = str | os.PathLike[str]  # a bundle, a checkpoint folder or a hub id


@dataclass(frozen=True, kw_only=True)
class LoadOptions(Resources):
    """Checked when they are made, so that a mistake is found before a download and not after it."""

    device: str = "auto"
    offline: bool = False
    prefix: str | None = None  # goes before each text, in place of the model's own task prefix

    def __post_init__(self) -> None:
        super().__post_init__()
        if device := parse_device(self.device):
            require(device)
        if self.prefix is not None:
            checked_text(self.prefix)


def load_translating_model(name: ModelName, options: LoadOptions) -> Model:
    """A checkpoint that can't translate is refused before its weights are downloaded."""
    return Model(open_bundle(bundle_for(name, offline=options.offline, device=options.device)), options)


def load_model(name: ModelName, options: LoadOptions) -> "Model | EncoderModel":
    from seqedge.runtime.models.encoder_model import EncoderModel  # not at the top: translation starts sooner

    bundle = open_any_bundle(bundle_for(name, offline=options.offline, device=options.device, any_task=True))
    return Model(bundle, options) if isinstance(bundle, Bundle) else EncoderModel(bundle, options)
