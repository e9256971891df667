"""Reads a queue or a checklist as `batch FILE` does, in a workspace where nothing has run."""

from pathlib import PurePath

from navigator.store.queue.formats.recognize import recognize


def read_list(text, name):
    return recognize(text, name, PurePath(name), lambda task_id: None)
