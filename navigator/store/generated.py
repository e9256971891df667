"""Marks the Markdown files that rooroo generates, so that it never overwrites one that a person has edited."""

from experts.stamp import Stamp, sha256

STAMP = Stamp("\n<!-- Written by rooroo. Once you edit this file, rooroo leaves it alone. {} -->\n", sha256(12))
