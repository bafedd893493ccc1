"""Whisper: fairseq's layers with norms first, behind two convolutions over log-mel frames."""

from dataclasses import replace

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.description import (
    ACTIVATIONS,
    Description,
    Weights,
    find_tables,
    imply_biases,
    layer_weights,
    norm,
)
from seqedge.exporters.families.fairseq import layer_names, stack_of
from seqedge.runtime.bundle.spec import EncoderSpec, LayerSpec, ModelSpec, SpeechFrontend

_TABLE = "model.decoder.embed_tokens.weight"


def describe(checkpoint: Checkpoint) -> Description:
    config, state, frontend = checkpoint.config, checkpoint.state, _frontend(checkpoint)
    width, names = config.size("d_model"), layer_names("model.")
    tied = [_TABLE] if config.get("tie_word_embeddings", True) else []
    tables = find_tables(state, [_TABLE], [_TABLE], ["proj_out.weight", *tied])
    layers = LayerSpec(
        width=width,
        norm="layer",
        norm_epsilon=1e-5,
        norm_first=True,
        final_norm=True,
        activation=config.choice("activation_function", ACTIVATIONS, "gelu"),
        positions="absolute",
        position_range=frontend.frames // 2,
        biases=True,
    )
    encoder = EncoderSpec(**vars(layers), encoder=stack_of(config, "encoder"), frontend=frontend)
    spec = ModelSpec(
        **vars(replace(layers, position_range=config.size("max_target_positions", 448))),
        encoder=encoder.encoder,
        decoder=stack_of(config, "decoder", config.size("vocab_size"), tables.target),
        output_table=tables.output,
        media_encoder=encoder,
    )

    def weights() -> Weights:
        for side, stack, own in (("encoder", spec.encoder, encoder), ("decoder", spec.decoder, spec)):
            for layer in range(stack.layers):
                imply_biases(state, names.of(side, layer, names.attention[1], names.cross[1]), width)
            table = f"model.{side}.embed_positions.weight"
            yield f"{side}.positions", state.take(table, own.position_range, width)
            yield from norm(state, spec, f"{side}.final_norm", f"model.{side}.layer_norm")
        for index, inputs in ((1, frontend.bands), (2, width)):
            theirs = f"model.encoder.conv{index}"
            yield f"front.{index}.kernel", state.take(f"{theirs}.weight", width, inputs, 3)
            yield f"front.{index}.bias", state.take(f"{theirs}.bias", width)
        yield from tables.weights(state, spec)
        yield from layer_weights(state, spec, names)

    return Description(spec, weights())


def _frontend(checkpoint: Checkpoint) -> SpeechFrontend:
    config, features = checkpoint.config, checkpoint.preprocessor_config
    bands = config.size("num_mel_bins", 80)
    for key, only in (("feature_size", bands), ("sampling_rate", 16_000), ("hop_length", 160), ("dither", 0)):
        features.choice(key, {only: None}, only)
    frames = 2 * config.size("max_source_positions", 1500)
    return SpeechFrontend(16_000, bands, features.size("n_fft", 400), 160, frames)
