"""A user's file as text. No encoding is guessed."""

import codecs
import io

# Stands for a byte whose meaning is not known. It is for each reader to say where that matters.
UNREAD = "\N{REPLACEMENT CHARACTER}"
NOT_UTF8 = "is not UTF-8, and does not say which encoding it has. Save it as UTF-8."


def decode(raw: bytes) -> str:
    """UTF-8, or UTF-16 with its byte-order mark. Lines end in a line feed."""
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return io.TextIOWrapper(io.BytesIO(raw), "utf-16" if is_wide else "utf-8-sig", "replace").read()
