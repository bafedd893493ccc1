"""Pictures to calibrate on, as no photographs are shipped: scenes of shapes, and printed lines."""

import numpy as np

from seqedge.runtime.media.files import from_extra

with from_extra("image"):
    from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

_SIDE = 384


def scene(random: np.random.Generator) -> Image.Image:
    """Shapes of all sizes that hide one another have the edges and the spectrum of a photograph."""
    palette = random.uniform(20, 235, (5, 1)) + random.normal(0, 35, (5, 3))
    image = Image.new("RGB", (_SIDE, _SIDE), "grey")
    canvas = ImageDraw.Draw(image)
    for radius in np.sort(np.minimum(3 / random.random(400) ** 0.8, _SIDE))[::-1]:
        shade = palette[random.integers(len(palette))] + random.normal(0, 20)
        colour, centre = tuple(shade.clip(0, 255).astype(int).tolist()), random.uniform(0, _SIDE, 2)
        if random.random() < 0.5:
            reach = radius * random.uniform(0.3, 1, 2)
            canvas.ellipse([*(centre - reach), *(centre + reach)], colour)
        else:
            canvas.polygon((centre + random.normal(0, radius, (4, 2))).ravel().tolist(), colour)
    for coarseness in (4, 96):  # light and grain
        noise = random.normal(128, random.uniform(4, 25), (coarseness, coarseness)).clip(0, 255)
        layer = Image.fromarray(noise.astype(np.uint8)).resize(image.size, Image.Resampling.BICUBIC)
        image = ImageChops.add(image, layer.convert("RGB"), offset=-128)
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.5)))


def printed_line(text: str, random: np.random.Generator) -> Image.Image:
    font, margin = ImageFont.load_default(int(random.integers(18, 40))), int(random.integers(2, 10))
    *_, width, height = map(int, font.getbbox(text))
    image = Image.new("L", (width + 2 * margin, height + 2 * margin), int(random.integers(200, 256)))
    ImageDraw.Draw(image).text((margin, margin), text, int(random.integers(0, 70)), font)
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.8)))
