import errno

from experts.errors import explain


def test_a_disk_error_names_its_file_and_advises_the_same_command():
    error = OSError(errno.ENOSPC, "No space left on device", "a.txt")
    assert explain(error) == "No space left on device (a.txt). Fix it, then run the command again."
