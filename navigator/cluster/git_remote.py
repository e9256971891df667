"""The git remote that a navigator shares with its workers. Every push is a compare-and-swap."""

import asyncio
import logging
import os
import re
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from experts.errors import RunError
from experts.secrets import mask
from experts.text import without_logins
from navigator.cluster.retry import Unreachable
from navigator.workspace.git.repo import Git

log = logging.getLogger(__name__)

_REPLY_TIMEOUT, _TRANSFER_TIMEOUT = 30, 1800  # seconds
_PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")


class SharedRemote:
    def __init__(self, git: Git, url: str) -> None:
        # Credential helpers read variables that rooroo keeps from every other git command.
        env = {
            name: value for name, value in os.environ.items() if name == "GIT_ASKPASS" or not name.startswith("GIT_")
        }
        self._git = Git(git.folder, {**env, **git.env, "LC_ALL": "C"}, git.settings)
        is_path = ":" not in url and Path(url).expanduser().exists()
        self._url = str(Path(url).expanduser().resolve()) if is_path else url
        self.shown = _shown(self._url)

    async def queue(self) -> str:
        """The workers' task queue, named after the repository so that its ssh, https and path forms agree."""
        _, url, _ = await self._run(_REPLY_TIMEOUT, "ls-remote", "--get-url", "--", self._url)
        path = re.sub(r"[/.]*(\.git)?/*$", "", _shown(url.strip()))
        return "rooroo-" + re.split(r"[/:]", path)[-1].lower()

    async def refs(self, pattern: str) -> dict[str, str]:
        code, listing, stderr = await self._run(_REPLY_TIMEOUT, "ls-remote", "--", self._url, pattern)
        if code:
            raise self._unreachable(stderr)
        return {ref: commit for commit, ref in map(str.split, listing.splitlines())}

    async def fetch(self, ref: str, known: str | None = None) -> bool:
        """Get the ref's objects but keep no ref. `known` is a commit that both sides have. False if it is gone."""
        tips = [f"--negotiation-tip={known}"] if known else []
        code, _, stderr = await self._run(_TRANSFER_TIMEOUT, *_FETCH, *tips, "--", self._url, ref)
        if code and "couldn't find remote ref" not in stderr:
            raise self._unreachable(stderr)
        return code == 0

    async def move(self, moves: Mapping[str, tuple[str | None, str | None]]) -> set[str]:
        """Move each ref from one commit to another, where None means absent. Returns the refs that were elsewhere."""
        leases = [f"--force-with-lease={ref}:{old or ''}" for ref, (old, _) in moves.items()]
        specs = [f"{new or ''}:{ref}" for ref, (_, new) in moves.items()]
        for _ in range(3):  # a remote also rejects a push that loses a race for a lock
            code, report, stderr = await self._run(_TRANSFER_TIMEOUT, *_PUSH, *leases, "--", self._url, *specs)
            failed = dict(re.findall(r"^!\t\S*:(\S+)\t(.*)", report, re.MULTILINE))
            if (code and not failed) or "[remote failure]" in report:
                raise self._unreachable(stderr)
            refusals = [why for why in failed.values() if "stale info" not in why]
            if not refusals:
                return set(failed)
        fix = "Name a --remote that lets you create and delete refs under refs/rooroo/."
        if "shallow" in refusals[0]:
            fix = "It lacks the history that this clone lacks. Run `git fetch --unshallow`, or name the clone's origin."
        raise RunError(f"The git remote {self.shown} refuses a push: {refusals[0]}. {fix}")

    async def _run(self, seconds: float, *arguments: str) -> tuple[int, str, str]:
        """Run git with a time limit, since a command that uses the network can hang."""
        process = await asyncio.create_subprocess_exec(
            *("git", *(word for setting in self._git.settings for word in ("-c", setting)), *arguments),
            cwd=self._git.folder,
            env=self._git.env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(seconds):
                out, err = await process.communicate()
        except TimeoutError:
            raise self._unreachable(f"no answer in {seconds} s") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGTERM)  # on this signal git removes its locks
                await process.wait()
        log.debug("git", extra={"arguments": list(map(_shown, arguments)), "exit_code": process.returncode})
        return process.returncode or 0, out.decode(errors="replace"), err.decode(errors="replace")

    def _unreachable(self, stderr: str) -> Unreachable:
        first = stderr.strip().partition("\n")[0].removeprefix("fatal: ").rstrip(".")
        return Unreachable(f"Cannot reach the git remote {self.shown}: {_shown(first)}. Check --remote.")


def _shown(text: str) -> str:
    return mask(without_logins(text))
