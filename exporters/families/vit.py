"""The Vision Transformer: a classifier of pictures, or the encoder of a model that writes about them."""

from dataclasses import replace

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.images import image_frontend
from seqedge.exporters.checkpoint.labels import labelling
from seqedge.exporters.checkpoint.settings import Settings
from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families.description import (
    ACTIVATIONS,
    Description,
    LayerNames,
    Weights,
    imply_biases,
    linear,
    norm,
    stack_weights,
)
from seqedge.runtime.bundle.spec import EncoderSpec, StackSpec
from seqedge.runtime.errors import CheckpointError


def describe(checkpoint: Checkpoint) -> Description:
    state = checkpoint.state
    if "classifier.weight" not in state:
        raise CheckpointError(f"{checkpoint.name} is a ViT without a classifier. Export a fine-tuned one.")
    encoder, encoder_weights = describe_encoder(checkpoint, checkpoint.config, "vit.")
    spec = replace(encoder, labels=state.length("classifier.weight"))

    def weights() -> Weights:
        yield from encoder_weights
        yield from linear(state, "head.labels", "classifier", spec.labels, spec.width)

    return Description(spec, weights(), (labelling(checkpoint.config, "classify-image", spec.labels),))


def describe_encoder(checkpoint: Checkpoint, config: Settings, root: str) -> tuple[EncoderSpec, Weights]:
    state, frontend = checkpoint.state, image_frontend(config, checkpoint.preprocessor_config)
    width, heads = config.size("hidden_size"), config.size("num_attention_heads")
    stack = StackSpec(
        config.size("num_hidden_layers"), heads, width // heads, config.size("intermediate_size")
    )
    spec = EncoderSpec(
        width=width,
        encoder=stack,
        frontend=frontend,
        norm="layer",
        norm_epsilon=config.get("layer_norm_eps", 1e-12),
        norm_first=True,
        final_norm=True,
        activation=config.choice("hidden_act", ACTIVATIONS, "gelu"),
        positions="absolute",
        position_range=1 + frontend.source_shape[0],
        biases=True,
    )

    def weights() -> Weights:
        names, embeddings = _layer_names(state, root), f"{root}embeddings"
        if not config.get("qkv_bias", True):
            for layer in range(stack.layers):
                imply_biases(state, names.of("encoder", layer, *names.attention[:3]), width)
        patches = f"{embeddings}.patch_embeddings.projection"
        kernel = state.take(f"{patches}.weight", width, 3, frontend.patch, frontend.patch)
        yield "front.patches.weight", kernel.reshape(width, -1)
        yield "front.patches.bias", state.take(f"{patches}.bias", width)
        positions = state.take(f"{embeddings}.position_embeddings", 1, spec.position_range, width)[0].copy()
        positions[0] += state.take(f"{embeddings}.cls_token", 1, 1, width)[0, 0]  # the graph leads with zeros
        yield "encoder.positions", positions
        yield from stack_weights(state, spec, stack, "encoder", names)
        yield from norm(state, spec, "encoder.final_norm", f"{root}layernorm")
        state.ignore_modules(f"{root}pooler")

    return spec, weights()


def _layer_names(state: State, root: str) -> LayerNames:
    published = LayerNames(
        layer=root + "encoder.layer.{layer}.",
        attention=(
            "attention.attention.query",
            "attention.attention.key",
            "attention.attention.value",
            "attention.output.dense",
        ),
        attention_norm="layernorm_before",
        expand=("intermediate.dense",),
        contract="output.dense",
        feed_forward_norm="layernorm_after",
    )
    if f"{root}layers.0.mlp.fc1.weight" not in state:
        return published
    # The names that the modules have inside Transformers 5, which a saved state dict keeps.
    attention = "attention.q_proj", "attention.k_proj", "attention.v_proj", "attention.o_proj"
    return replace(
        published,
        layer=root + "layers.{layer}.",
        attention=attention,
        expand=("mlp.fc1",),
        contract="mlp.fc2",
    )
