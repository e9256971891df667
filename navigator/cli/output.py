"""Results go to stdout and everything else to stderr, always as literal text."""

import json
import sys

from experts.secrets import mask
from experts.text import printable


def say(text: str = "") -> None:
    print(printable(mask(text)))


def say_json(value: object) -> None:
    print(json.dumps(_masked(value)), flush=True)


def note(text: str) -> None:
    print(printable(mask(text)), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    note(f"rooroo: {text}")


def one_line(text: str, width: int = 100) -> str:
    text = " ".join(printable(mask(text)).split())
    return text if len(text) <= width else text[: width - 3] + "..."


def _masked(value: object) -> object:
    from navigator.store.transcript import masked

    return masked(value)
