"""The way of a command to the engine."""

from navigator.store.mailbox import Message, collect


def test_a_letter_is_taken_once_and_its_reply_reaches_the_sender(tmp_path):
    first, second = Message.post(tmp_path, b"one"), Message.post(tmp_path, b"two")
    assert second.take()  # withdrawn
    (taken,) = collect(tmp_path)
    assert (taken.lines(), first.take(), list(collect(tmp_path))) == ([b"one"], False, [])
    taken.write(b"done")
    assert first.lines() == [b"one", b"done"]
    for message in (first, second, taken):
        message.close()


def test_a_letter_that_nobody_holds_is_dropped_and_a_link_is_not_followed(tmp_path):
    (tmp_path / "cloned.command").write_text("{}\n")
    (tmp_path / "mine.txt").write_text("mine\n")
    (tmp_path / "link.command").symlink_to("mine.txt")
    assert list(collect(tmp_path)) == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.command", "mine.txt"]
