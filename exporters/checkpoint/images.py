"""A checkpoint's image processor as our frontend."""

from seqedge.exporters.checkpoint.settings import Settings
from seqedge.runtime.bundle.spec import ImageFrontend
from seqedge.runtime.errors import CheckpointError

_BILINEAR = 2
_FILTERS = {number: number for number in range(6)}


def image_frontend(config: Settings, processor: Settings) -> ImageFrontend:
    """`config` is the encoder's. What `processor` leaves out has the value that ViT's processor gives it."""
    config.choice("num_channels", {3: None}, 3)
    processor.choice("do_center_crop", {False: None}, False)
    size = _size(config, "image_size") or (224, 224)
    if (_size(processor, "size") or size) != size:
        raise CheckpointError(f"{processor.name} makes pictures of another size than the model's, {size}.")
    scale = processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1.0
    mean, deviation = [0.0] * 3, [1.0] * 3
    if processor.get("do_normalize", True):
        mean, deviation = _by_channel(processor, "image_mean"), _by_channel(processor, "image_std")
    return ImageFrontend(
        *size,
        patch=config.size("patch_size", 16),
        resample=processor.choice("resample", _FILTERS, _BILINEAR),
        mean=tuple(value / scale for value in mean),
        deviation=tuple(value / scale for value in deviation),
    )


def _size(settings: Settings, key: str) -> tuple[int, int] | None:
    match settings.values.get(key):
        case None:
            return None
        case int(side):
            return side, side
        case [int(height), int(width)] | {"height": int(height), "width": int(width)}:
            return height, width
    raise settings.refusal(key)


def _by_channel(processor: Settings, key: str) -> list[float]:
    stated = processor.values.get(key, 0.5)
    values = stated if isinstance(stated, list) else [stated] * 3
    if len(values) != 3 or not all(isinstance(value, int | float) for value in values):
        raise processor.refusal(key)
    return values
