import os

import pytest

from experts.sandbox import folder_content
from experts.sandbox.folder_content import File, Link

CONTENT = {"file": File(b"new", 0o755, 10**18), "folder": {"inner": File(b"", 0o644, 10**18)}, "link": Link("file")}
LEFT_BY_A_COMMAND = {
    "a longer file": lambda path, outside: path.write_text("a longer text"),
    "a closed file": lambda path, outside: path.touch(0),
    "a closed folder": lambda path, outside: (path.mkdir(), (path / "extra").touch(), path.chmod(0)),
    "a link to a file": lambda path, outside: path.symlink_to(outside / "kept"),
    "a link to a folder": lambda path, outside: path.symlink_to(outside),
    "a hard link": lambda path, outside: path.hardlink_to(outside / "kept"),
    "a pipe": lambda path, outside: os.mkfifo(path),
}


@pytest.mark.parametrize("leave", LEFT_BY_A_COMMAND.values(), ids=LEFT_BY_A_COMMAND)
@pytest.mark.parametrize("name", [".", *CONTENT, "extra"])
def test_a_folder_is_written_over_whatever_is_there(tmp_path, name, leave):
    folder, outside = tmp_path / "folder", tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    before = folder_content.read(outside)
    (folder / name).parent.mkdir(exist_ok=True)
    leave(folder / name, outside)

    folder_content.write(folder, CONTENT)

    assert folder_content.read(folder) == CONTENT
    assert folder_content.read(outside) == before
