"""Finds what is left of an agent."""

from pathlib import Path


def survivors(project):
    """The command lines of the processes that rooroo started for this project's agents."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            variables, words = (folder / "environ").read_text(errors="replace"), (folder / "cmdline").read_bytes()
        except OSError:
            continue
        if f"HOME={project.home}\0" in variables and "ROOROO_COMMAND_ID=" in variables:
            found.append(words)
    return found
