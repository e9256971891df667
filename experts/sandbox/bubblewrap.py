"""The Linux sandbox."""

import os
import shutil
from pathlib import Path

from experts.sandbox.policy import Confinement
from experts.sandbox.view import Overlay

TEMP_PARENT: str | None = None
_TMP, _RUN = Path("/tmp"), Path("/run")
_FRESH = "tmp"  # TMPDIR lies one level down, clear of the host's folders that are shown in /tmp
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_RULE = (
    "sudo apt install bubblewrap && "
    "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' "
    "| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
)


def find() -> str | None:
    # Prefer the system's bwrap: PATH may include a project folder, where a command could put a fake one.
    return shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap")


def how_to_enable() -> str:
    """What the user can do when bubblewrap is missing or fails its self-test."""
    if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
        return f"AppArmor blocks bubblewrap here. To allow it, run: {_APPARMOR_RULE}"
    return "Install bubblewrap and allow user namespaces."


def wrap(program: str, box: Confinement) -> list[str]:
    """The words to put before a command."""
    words: list[str | Path] = [program, "--die-with-parent"]
    if box.temp is None:
        words += ["--dev-bind", "/", "/"]
    else:
        words += ["--cap-drop", "ALL", "--unshare-all", *(["--share-net"] if box.network else [])]
        words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        # The host's sockets live in these folders, and a read-only mount does not stop a connection.
        for folder in (_RUN, Path("/var/run"), Path("/var/tmp")):
            words += ["--tmpfs", folder] if folder.is_dir() and not folder.is_symlink() else []
        (box.temp / "root" / _FRESH).mkdir(parents=True, exist_ok=True)
        (box.temp / "empty").touch()
        words += ["--bind", box.temp / "root", _TMP, "--setenv", "TMPDIR", _TMP / _FRESH]
        for path in _shown_again(box):
            words += ["--ro-bind-try", path, path]
    for kind, path in box.rules():
        source = box.source(path)
        if kind == "overlay":
            words += _overlay(box.overlays[path], path)
        elif kind != "hidden":
            words += ["--bind-try" if kind == "writable" else "--ro-bind-try", source, path]
        elif source.is_dir():
            words += ["--tmpfs", path]
        elif box.temp and source.exists():
            words += ["--ro-bind", box.temp / "empty", path]
    return [*map(str, words), "--chdir", str(box.folder), "--"]


def _overlay(overlay: Overlay, place: Path) -> list[str | Path]:
    words: list[str | Path] = []
    for folder in overlay.lower:
        words += ["--overlay-src", folder]
    if overlay.scratch is None:
        return [*words, "--tmp-overlay", place]
    return [*words, "--overlay", overlay.scratch / "upper", overlay.scratch / "work", place]


def _shown_again(box: Confinement) -> list[Path]:
    """Paths to mount again after /tmp and /run are replaced. In /tmp, whole top folders: programs need libraries."""
    paths = [box.folder, *box.needed, *box.read_only]
    in_tmp = {Path(*path.parts[:3]) for path in paths if _TMP in path.parents}
    return sorted(in_tmp | {path for path in box.needed if _RUN in path.parents})
