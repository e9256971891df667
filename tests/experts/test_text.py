"""Decoding, suggestions, and text that is safe to show."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experts import file_text
from experts.text import UNKNOWN_ENCODING, bom_of, decode, printable, read_text, suggest


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_reads_and_writes_back(codec, mark):
    data = (mark + "Fix the café 任务 🦘\r\n").encode(codec)
    text, found = decode(data)
    assert text == "Fix the café 任务 🦘\r\n"
    assert bom_of(data) + text.encode(found) == data


def test_mixed_scripts_need_no_byte_order_mark():
    text = "## 完了\n- ✅ ログイン ÇÜ\n"
    assert decode(text.encode("utf-16-be")) == (text, "utf-16-be")


@pytest.mark.parametrize("codec", ["cp1252", "mac-roman"])
@pytest.mark.parametrize("text", ["café", "Größe ändern", "don’t say “no”", "año – niño", "it’s"])
def test_western_legacy_text(tmp_path, codec, text):
    (tmp_path / "a").write_bytes(text.encode(codec))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize("data", ["修复错误".encode("gbk"), "ошибка".encode("cp1251"), "é任".encode()[:-1]])
def test_other_bytes_are_not_guessed(data):
    assert decode(data)[1] == UNKNOWN_ENCODING


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf", b"\xff\xfe\0\0", b"a\0b\0"]), st.binary())
def test_any_bytes_encode_back(start, rest):
    text, codec = decode(start + rest)
    assert codec == UNKNOWN_ENCODING or bom_of(start + rest) + text.encode(codec) == start + rest
    source = file_text.decode(start + rest)
    assert source is None or source.encode(source.content) == start + rest


@pytest.mark.parametrize(("codec", "stray"), [("utf-8", b"\xff"), ("utf-8-sig", b"\xff"), ("cp1252", b"\x81")])
def test_a_stray_byte_does_not_change_a_source_files_encoding(codec, stray):
    source = file_text.decode("# café\nx = 1\n".encode(codec) + stray)
    assert source.encode(source.content.replace("1", "'naïve €'")) == "# café\nx = 'naïve €'\n".encode(codec) + stray


def test_a_stray_byte_garbles_only_itself():
    assert decode("café ".encode() + b"\xff") == ("café \ufffd", UNKNOWN_ENCODING)


def test_printable():
    shown = printable("\x1b[31mred\x1b[0m\x1b]0;title\x07\t任务\r\n\u202eab\ud800\x9b2J\0")
    assert shown == "red\t任务\nab"


def test_suggest():
    assert suggest("MODLE", ["model", "jobs"]) == " Did you mean model?"
    assert suggest("zebra", ["model", "jobs"]) == ""
