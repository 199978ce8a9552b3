"""Pages of a PDF, as the API takes them."""

import base64
import io
import logging

lazy from pypdf import PdfReader, PdfWriter
lazy from pypdf.errors import FileNotDecryptedError

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Block

MAX_PAGES = 20
"""In one block. Each costs some thousand tokens."""
MAX_BYTES = 7_500_000
"""10 MB in base64: half of the smallest platform's limit on a request."""

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it would print every flaw that it gets around


def document_block(data: bytes, first: int, limit: int) -> tuple[Block, str]:
    """As many pages from `first`, which counts from 1, as fit; and a remark that says which. Blocks."""
    try:
        reader = PdfReader(io.BytesIO(data))
        total = len(reader.pages)
        if first > total:
            raise MiniError(f"The PDF has only {total:,} pages.")
        count = min(limit, MAX_PAGES, total - first + 1)
        if count < total or reader.is_encrypted or len(data) > MAX_BYTES:
            data = _pages(reader, first, count)
        while len(data) > MAX_BYTES and count > 1:
            count //= 2
            data = _pages(reader, first, count)
    except MiniError:
        raise
    except FileNotDecryptedError:
        raise MiniError("This PDF needs a password. Ask the user for a copy without one.") from None
    except Exception as error:  # pypdf raises many built-in kinds on a damaged file
        raise MiniError(f"This is not a readable PDF ({type(error).__name__}).") from None
    if len(data) > MAX_BYTES:
        raise MiniError(f"Page {first} has {len(data):,} bytes, over the limit of {MAX_BYTES:,}. Use bash on it.")
    last = first + count - 1
    extent = f"Pages {first}-{last} of {total}."
    source = {"type": "base64", "media_type": "application/pdf", "data": base64.b64encode(data).decode()}
    block = {"type": "document", "source": source, "context": extent}
    return block, f"{extent} Read on with offset {last + 1}." if last < total else extent


def _pages(reader: PdfReader, first: int, count: int) -> bytes:
    writer = PdfWriter()
    writer.append(reader, pages=(first - 1, first - 1 + count), import_outline=False)
    writer.write(part := io.BytesIO())
    return part.getvalue()
