"""Images, as the API takes them."""

import base64
import io

lazy from PIL import Image

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Block

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
MAX_EDGE = 2000
"""Pixels: the API's limit once a request has many images."""
MAX_BYTES = 3_750_000
"""5 MB in base64."""


def image_block(data: bytes) -> Block:
    """Scaled down where it is too large. Blocks."""
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
            image.load()
            kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
            if max(image.size) > MAX_EDGE or len(data) > MAX_BYTES:
                image.thumbnail((MAX_EDGE, MAX_EDGE))
                image.convert("RGB").save(smaller := io.BytesIO(), "JPEG", quality=80)
                data, kind = smaller.getvalue(), "jpeg"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise MiniError(f"This is not a readable PNG, JPEG, GIF or WebP image ({type(error).__name__}).") from None
    source = {"type": "base64", "media_type": f"image/{kind}", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}
