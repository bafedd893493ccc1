"""GPT-2 with cross-attention, as the decoder of a captioning model."""

from functools import partial

from seqedge.exporters.checkpoint.settings import Settings
from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families.description import ACTIVATIONS, LayerNames, Weights, find_tables, norm
from seqedge.runtime.bundle.spec import EncoderSpec, ModelSpec, StackSpec
from seqedge.runtime.bundle.tensors import Floats

_ROOT = "decoder.transformer."
# A number picks one of the matmuls that a module holds side by side.
_NAMES = LayerNames(
    layer=_ROOT + "h.{layer}.",
    attention=("attn.c_attn.0", "attn.c_attn.1", "attn.c_attn.2", "attn.c_proj.0"),
    attention_norm="ln_1",
    cross=(
        "crossattention.q_attn.0",
        "crossattention.c_attn.0",
        "crossattention.c_attn.1",
        "crossattention.c_proj.0",
    ),
    cross_norm="ln_cross_attn",
    expand=("mlp.c_fc.0",),
    contract="mlp.c_proj.0",
    feed_forward_norm="ln_2",
)


def describe_decoder(
    state: State, config: Settings, encoder: EncoderSpec
) -> tuple[ModelSpec, LayerNames, Weights]:
    config.choice("scale_attn_by_inverse_layer_idx", {False: None}, False)
    width, heads, table = config.size("n_embd"), config.size("n_head"), [f"{_ROOT}wte.weight"]
    tied = table if config.get("tie_word_embeddings", True) else []
    tables = find_tables(state, table, table, ["decoder.lm_head.weight", *tied])
    sizes = heads, width // heads, config.size("n_inner", 4 * width), config.size("vocab_size")
    spec = ModelSpec(
        width=width,
        encoder=encoder.encoder,
        media_encoder=encoder,
        decoder=StackSpec(config.size("n_layer"), *sizes, tables.target),
        output_table=tables.output,
        norm="layer",
        norm_epsilon=config.get("layer_norm_epsilon", 1e-5),
        norm_first=True,
        final_norm=True,
        activation=config.choice("activation_function", ACTIVATIONS, "gelu_new"),
        positions="absolute",
        position_range=config.size("n_positions", 1024),
        biases=True,
        scaled_attention=config.get("scale_attn_weights", True),
    )
    for layer in range(spec.decoder.layers):
        _offer_linears(state, _NAMES.layer.format(layer=layer), width, spec.decoder.feed_forward)

    def weights() -> Weights:
        yield from tables.weights(state, spec)
        yield "decoder.positions", state.take(f"{_ROOT}wpe.weight", spec.position_range, width)
        yield from norm(state, spec, "decoder.final_norm", f"{_ROOT}ln_f")

    return spec, _NAMES, weights()


def _offer_linears(state: State, layer: str, width: int, hidden: int) -> None:
    """GPT-2 stores its matmuls transposed, and those with one input side by side."""

    def part(name: str, index: int, count: int, *shape: int) -> Floats:
        *inputs, outputs = shape
        return state.take(name, *inputs, count * outputs).T[index * outputs : (index + 1) * outputs]

    for module, count, inputs, outputs in (
        ("attn.c_attn", 3, width, width),
        ("attn.c_proj", 1, width, width),
        ("crossattention.q_attn", 1, width, width),
        ("crossattention.c_attn", 2, width, width),
        ("crossattention.c_proj", 1, width, width),
        ("mlp.c_fc", 1, width, hidden),
        ("mlp.c_proj", 1, hidden, width),
    ):
        name = layer + module
        for index in range(count):
            state.derive(
                f"{name}.{index}.weight", partial(part, f"{name}.weight", index, count, inputs, outputs)
            )
            state.derive(f"{name}.{index}.bias", partial(part, f"{name}.bias", index, count, outputs))
    for block in ("attn", "crossattention"):  # masks that early releases saved
        state.ignore(f"{layer}{block}.bias", f"{layer}{block}.masked_bias")
