"""TrOCR's decoder, which is BART's."""

from seqedge.exporters.checkpoint.settings import Settings
from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families.description import ACTIVATIONS, LayerNames, Weights, find_tables, norm
from seqedge.exporters.families.fairseq import layer_names, learned_positions, stack_of
from seqedge.runtime.bundle.spec import EncoderSpec, ModelSpec

_ROOT = "decoder.model."


def describe_decoder(
    state: State, config: Settings, encoder: EncoderSpec
) -> tuple[ModelSpec, LayerNames, Weights]:
    config.choice("use_learned_position_embeddings", {True: None}, True)
    width, table = config.size("d_model"), [f"{_ROOT}decoder.embed_tokens.weight"]
    tied = table if config.get("tie_word_embeddings", True) else []
    tables = find_tables(state, table, table, ["decoder.output_projection.weight", *tied])
    spec = ModelSpec(
        width=width,
        encoder=encoder.encoder,
        media_encoder=encoder,
        decoder=stack_of(config, "decoder", config.size("vocab_size"), tables.target),
        output_table=tables.output,
        norm="layer",
        norm_epsilon=1e-5,
        norm_first=False,
        embedding_norm=config.get("layernorm_embedding", True),
        activation=config.choice("activation_function", ACTIVATIONS, "gelu"),
        positions="absolute",
        position_range=config.size("max_position_embeddings", 512),
        biases=True,
        embedding_scale=width**0.5 if config.get("scale_embedding", False) else 1.0,
    )

    def weights() -> Weights:
        yield from tables.weights(state, spec)
        module = f"{_ROOT}decoder.embed_positions"
        yield "decoder.positions", learned_positions(state, module, spec.position_range, width)
        if spec.embedding_norm:
            yield from norm(state, spec, "decoder.embedding_norm", f"{_ROOT}decoder.layernorm_embedding")

    return spec, layer_names(_ROOT), weights()
