"""A checksum at the end of generated text, which shows whether a person has edited that text since."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple


class Stamp(NamedTuple):
    template: str  # {} stands for the checksum
    checksum: Callable[[str], str]

    def add(self, body: str) -> str:
        return body + self.template.format(self.checksum(body))

    def unedited_body(self, text: str) -> str | None:
        """The text without its stamp. None if it has no stamp or has been edited."""
        body = text.rpartition(self.template.partition("{}")[0])[0]
        return body if text == self.add(body) else None


def sha256(digits: int) -> Callable[[str], str]:
    return lambda body: hashlib.sha256(body.encode(errors="replace")).hexdigest()[:digits]
