"""Images, as the API takes them."""

import base64
import io

lazy from PIL import ExifTags, Image, ImageOps

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Block

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
MAX_EDGE = 2000
"""Pixels: the API's limit once a request has many images."""
MAX_BYTES = 3_750_000
"""5 MB in base64."""
MAX_PNG_BYTES = 500_000
"""What is redrawn to more than this is no drawing, and goes as JPEG."""
BACKGROUNDS = (255, 144, 64)
"""Greys for what is transparent, in order of preference."""
CONTRAST = 48


def image_block(data: bytes) -> Block:
    """Upright, opaque, and scaled down where it is too large. Blocks."""
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
            image.load()
            kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
            is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
            if max(image.size) > MAX_EDGE or len(data) > MAX_BYTES or is_turned or image.has_transparency_data:
                data, kind = _encoded(_redrawn(image), "jpeg" if kind == "jpeg" else "png")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise MiniError(f"This is not a readable PNG, JPEG, GIF or WebP image ({type(error).__name__}).") from None
    source = {"type": "base64", "media_type": f"image/{kind}", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def _redrawn(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "I;16":  # `convert` would clip it to white
        image = image.point(lambda value: value / 256)
    image = image.convert("RGBA")  # before scaling, which drops thin lines from an image with a palette
    image.thumbnail((MAX_EDGE, MAX_EDGE))
    shades = image.convert("L").histogram(mask=image.getchannel("A"))
    grey = min(BACKGROUNDS, key=lambda grey: sum(shades[grey - CONTRAST : grey + CONTRAST]))
    opaque = Image.new("RGB", image.size, (grey, grey, grey))
    opaque.paste(image, mask=image)
    return opaque


def _encoded(image: Image.Image, kind: str) -> tuple[bytes, str]:
    image.save(data := io.BytesIO(), kind, quality=80)
    if kind == "png" and data.tell() > MAX_PNG_BYTES:
        return _encoded(image, "jpeg")
    return data.getvalue(), kind
