"""A ViT that a text decoder looks at: TrOCR's, or GPT-2, as captioning models have."""

from collections.abc import Callable

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.settings import Settings
from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families import gpt2, trocr, vit
from seqedge.exporters.families.description import (
    Description,
    LayerNames,
    Weights,
    source_weights,
    stack_weights,
)
from seqedge.runtime.bundle.spec import EncoderSpec, ModelSpec

# Each gives the whole model's spec, the names of its layers, and its weights outside them.
_DECODERS: dict[str, Callable[[State, Settings, EncoderSpec], tuple[ModelSpec, LayerNames, Weights]]] = {
    "gpt2": gpt2.describe_decoder,
    "trocr": trocr.describe_decoder,
}
_BRIDGE = "enc_to_dec_proj"


def check_parts(config: Settings) -> None:
    config.part("encoder").choice("model_type", {"vit": None}, None)
    config.part("decoder").choice("model_type", _DECODERS, None)


def describe(checkpoint: Checkpoint) -> Description:
    config, state = checkpoint.config, checkpoint.state
    encoder, encoder_weights = vit.describe_encoder(checkpoint, config.part("encoder"), "encoder.")
    describe_decoder = config.part("decoder").choice("model_type", _DECODERS, None)
    spec, names, decoder_weights = describe_decoder(state, config.part("decoder"), encoder)

    def weights() -> Weights:
        yield from encoder_weights
        yield from decoder_weights
        yield from stack_weights(state, spec, spec.decoder, "decoder", names)
        if f"{_BRIDGE}.weight" in state:
            yield from _bridged(state, spec, names, encoder.width)
        else:
            yield from source_weights(state, spec, names, encoder.width)

    return Description(spec, weights())


def _bridged(state: State, spec: ModelSpec, names: LayerNames, inputs: int) -> Weights:
    """The matmul that brings the encoder to the decoder's width is folded into the two that it feeds."""
    bridge = state.take(f"{_BRIDGE}.weight", spec.width, inputs)
    shift = state.take(f"{_BRIDGE}.bias", spec.width)
    source = dict(source_weights(state, spec, names, spec.width))
    for name in ("source.keys", "source.values"):
        yield f"{name}.weight", source[f"{name}.weight"] @ bridge
        yield f"{name}.bias", source[f"{name}.weight"] @ shift + source[f"{name}.bias"]
