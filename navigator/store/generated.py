"""Tells a Markdown file that rooroo wrote, and may write again, from one that someone has edited."""

import hashlib

_SEAL = "\n<!-- Written by rooroo. Once you edit this file, rooroo leaves it alone. {} -->\n"


def sealed(body: str) -> str:
    return body + _SEAL.format(hashlib.sha256(body.encode(errors="replace")).hexdigest()[:12])


def unsealed(text: str) -> str | None:
    """The body, if the seal is whole."""
    body = text.rpartition(_SEAL[:20])[0]
    return body if text == sealed(body) else None
