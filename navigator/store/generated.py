"""Marks the Markdown files that rooroo generates, so that it never overwrites one that a person has edited."""

from experts.stamp import Stamp, sha256

_STAMP = Stamp("\n<!-- Written by rooroo. Once you edit this file, rooroo leaves it alone. {} -->\n", sha256(12))
sealed = _STAMP.add
unsealed = _STAMP.unedited_body
