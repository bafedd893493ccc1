import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from seqedge.runtime.errors import InputError
from seqedge.runtime.media.pictures import read_picture

COLOURS = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
GREY = COLOURS[..., 0]


def saved(pixels, format="PNG", **options):
    data = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(data, format, **options)
    return data.getvalue()


def png_of_size(width, height):
    data = bytearray(saved(GREY))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize(
    "pixels", [GREY, GREY.astype(np.uint16) * 257, np.dstack([GREY, np.full_like(GREY, 255)])]
)
def test_grey_of_any_depth_fills_all_three_channels(pixels):
    np.testing.assert_array_equal(read_picture(saved(pixels)), np.dstack([GREY] * 3))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, -1)])
def test_a_photo_is_turned_as_its_camera_says(orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = np.kron(COLOURS, np.ones((16, 16, 1), np.uint8))
    data = saved(np.rot90(upright, turns), "JPEG", exif=exif, quality=100, subsampling=0)
    np.testing.assert_allclose(np.asarray(read_picture(data), int), upright, atol=4)


@pytest.mark.parametrize(("ink", "page"), [(0, 255), (255, 0)])
def test_writing_on_a_transparent_page_stays_visible(ink, page):
    written = GREY > 128
    pixels = np.dstack([np.full_like(COLOURS, ink), written * np.uint8(255)])
    np.testing.assert_array_equal(
        np.asarray(read_picture(saved(pixels)))[..., 0], np.where(written, ink, page)
    )


def test_an_opaque_alpha_channel_changes_nothing():
    np.testing.assert_array_equal(read_picture(saved(np.dstack([COLOURS, np.full_like(GREY, 255)]))), COLOURS)


def test_further_pages_are_reported(caplog):
    read_picture(saved(COLOURS, "TIFF", save_all=True, append_images=[Image.fromarray(GREY)]))
    assert "Only the first is read" in caplog.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"Dear reader", "is not a picture"),
        (saved(COLOURS, "EPS"), "is not a picture"),
        (saved(COLOURS)[:100], "is a damaged picture"),
        (saved(np.kron(COLOURS, np.ones((16, 16, 1), np.uint8)), "JPEG")[:-400], "is a damaged picture"),
        (png_of_size(9000, 9000), "80 megapixels"),
        (png_of_size(12_000, 12_000), "80 megapixels"),
        (png_of_size(50_000, 50_000), "80 megapixels"),
    ],
    ids=["empty", "text", "a program", "half a PNG", "half a JPEG", "large", "larger", "a bomb"],
)
def test_what_cannot_be_shown_is_refused(data, cause, recwarn):
    with pytest.raises(InputError, match=cause):
        read_picture(data)
    assert not recwarn
