"""A picture as the patches that an encoder reads."""

import io
import logging
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from seqedge.runtime.bundle.spec import ImageFrontend
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.errors import InputError, SeqedgeError, UsageError
from seqedge.runtime.media.files import MediaFile, from_extra, opened

with from_extra("image"):
    from PIL import Image, ImageOps, UnidentifiedImageError

Picture: TypeAlias = MediaFile | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 80_000_000
_LONGEST_SIDE = 65_535
# Pillow knows more, and hands some of them, such as EPS, to other programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")
_NEARLY_WHITE = 200


def each_picture(pictures: Picture | Iterable[Picture]) -> Iterable[Picture]:
    is_one = isinstance(pictures, str | bytes | np.ndarray | io.IOBase) or not isinstance(pictures, Iterable)
    return cast(Iterable[Picture], [pictures] if is_one else pictures)


def picture_source(picture: Picture, frontend: ImageFrontend) -> Floats:
    resized = read_picture(picture).resize((frontend.width, frontend.height), frontend.resample)
    pixels = ((np.asarray(resized) - frontend.mean) / frontend.deviation).astype(np.float32)
    side = frontend.patch
    rows, columns = frontend.height // side, frontend.width // side
    patches = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side, 3)
    return np.asarray(patches.transpose(0, 2, 4, 1, 3).reshape(frontend.source_shape))


def read_picture(picture: Picture) -> Image.Image:
    """In RGB, as a viewer would show it."""
    if isinstance(picture, np.ndarray):
        if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,), (4,)):
            raise UsageError("A picture's array must be uint8: height by width, by 3 or 4 if it has colours.")
        picture = Image.fromarray(picture)
    if isinstance(picture, Image.Image):
        return _as_shown(picture, "The picture")
    with opened(picture) as (stream, name):
        try:
            with warnings.catch_warnings(action="ignore"):  # of sizes that are refused here, and of odd tags
                return _as_shown(Image.open(stream, formats=_FORMATS), name)
        except Image.DecompressionBombError as error:
            raise _too_large(name) from error
        except UnidentifiedImageError as error:
            raise InputError(
                f"{name} is damaged or is not a picture. This model takes images, such as PNG or JPEG."
            ) from error
        except SeqedgeError:
            raise
        except Exception as error:  # each of Pillow's decoders fails in its own way
            raise InputError(f"{name} is a damaged picture: {error}.") from error


def _as_shown(image: Image.Image, name: str) -> Image.Image:
    if image.width * image.height > MAX_PIXELS or max(image.size) > _LONGEST_SIDE:
        raise _too_large(name)
    if not min(image.size):
        raise InputError(f"{name} is empty.")
    if image.format != "MPO" and getattr(image, "is_animated", False):  # a photo's second frame is a preview
        logging.getLogger("seqedge").warning("%s has several frames or pages. Only the first is read.", name)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    # What hides under transparent pixels is arbitrary. White writing would vanish on a white page.
    alpha = image.getchannel("A")
    is_all_light = not any(image.convert("L").histogram(alpha)[:_NEARLY_WHITE])
    page = Image.new("RGB", image.size, "black" if is_all_light else "white")
    page.paste(image, mask=alpha)
    return page


def _eight_bits(grey: NDArray[Any]) -> NDArray[np.uint8]:
    """Pillow's own conversion clips at 255."""
    peak = float(grey.max())
    white = 65_535 if grey.itemsize == 2 else next((top for top in (1, 255, 65_535) if peak <= top), peak)
    return np.asarray(np.rint(grey.clip(0) * np.float32(255 / white)), np.uint8)


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is too large: the limit is {MAX_PIXELS // 10**6} megapixels, and {_LONGEST_SIDE:,} pixels "
        "a side. Scale it down first."
    )
