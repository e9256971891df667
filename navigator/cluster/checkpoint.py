"""A job and its progress, stored as a commit.

The tree holds a JSON document and the artifacts. The parents are the code and the previous checkpoint.
"""

import hashlib
import json
import os
import time
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from experts import errors
from experts.assignment import Assignment
from experts.errors import RunError
from experts.models.budget import counted_dollars
from experts.models.protocol import Usage
from experts.permissions.access import Access
from experts.sandbox.shell import CommandResult
from navigator.workspace.git import objects
from navigator.workspace.git.files import PLAIN, Version
from navigator.workspace.git.repo import Git, Repo, split
from navigator.workspace.isolation import Checkout

Artifacts = dict[str, Version]  # files that live outside the code's tree, by their name in the workspace
_DOCUMENT = "parcel.json"
_DRAFT = "refs/rooroo/draft"  # fast-import builds commits on a branch; this one is dropped before it is written


class Allowance(BaseModel):
    """An attempt's share of the budget, and how much of it the attempt's workers have used."""

    max_tokens: int | None = None
    max_usd: float | None = None
    is_default: bool = False  # the dollars are of the default cap, which needs no price
    whole: bool = True  # the share is all that the run has left
    spent: Usage = Usage()
    unreported: Usage = Usage()  # the worst-case cost of calls that reported no usage, or are in flight

    def dollars(self, usage: Usage) -> float:
        return counted_dollars(usage, self.is_default)


class Code(BaseModel):
    base: str  # a commit; in the merge queue, it may hold other tasks' unlanded work
    tree: str
    prefix: str  # the workspace's place in the repository
    landed: str | None = None  # if it does, the commit under that work
    ref: str = "HEAD"  # the branch that it will land on

    @classmethod
    def of(cls, repo: Repo, checkout: Checkout) -> "Code":
        on_no_branch = ("--ignore-missing", checkout.base, "--not", "--branches", "HEAD", "--")
        listed = repo.git.line("rev-list", "--boundary", *on_no_branch).split()
        landed = next((line[1:] for line in listed if line.startswith("-")), None)
        return cls(base=checkout.base, tree=checkout.tree, prefix=repo.prefix, landed=landed, ref=checkout.ref)


class CheckJob(BaseModel):
    command: str
    access: Access | None = None  # None only asks whether the command may run
    approved: bool = False
    permitted: bool | None = None  # set by the worker, as is `ran`
    ran: CommandResult | None = None


class Fault(BaseModel):
    kind: Literal["UserError", "ModelUnavailable", "RequestRejected", "BudgetReached"]
    message: str

    def error(self) -> Exception:
        # What a worker's user must fix is in its own set-up, which every task would meet.
        kind: type[Exception] = errors.RunError if self.kind == "UserError" else getattr(errors, self.kind)
        return kind(self.message)


class Checkpoint(BaseModel):
    # The aliases are the keys of format 1, which a run in progress may have pushed.
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    format: Literal[1] = 1
    dispatch: str = Field(default_factory=lambda: os.urandom(8).hex())  # differs each time a job is sent
    job: Assignment | CheckJob = Field(validation_alias="errand", serialization_alias="errand")
    code: Code | None = None
    allowance: Allowance = Field(default=Allowance(), validation_alias="slice", serialization_alias="slice")
    worker_number: int = Field(default=1, validation_alias="shift", serialization_alias="shift")
    worker: str = ""
    ended: bool = False  # no worker may continue it
    fault: Fault | None = None
    sent: Artifacts = Field(default_factory=dict, exclude=True)  # the artifacts as the navigator sent them
    artifacts: Artifacts = Field(default_factory=dict, exclude=True)
    commit: str = Field(default="", exclude=True)

    def store(self, git: Git, previous: "Checkpoint | None" = None) -> "Checkpoint":
        """Returns a copy with `commit` set. Building on the previous checkpoint lets git send only the difference."""
        stream, parents = [], []
        if previous and previous.code == self.code:
            parents = [f"{previous.commit}^"] if self.code else []
        elif self.code:
            stream += [_commit(1, [f"{previous.commit}^" if previous else self.code.base])]
            stream += [b'M 040000 %s ""\n' % self.code.tree.encode()]
            parents = [":1"]
        document = json.dumps(self.model_dump(), ensure_ascii=False, default=str).encode(errors="replace")
        if previous:
            parents.append(previous.commit)
        stream += [_commit(2, parents), b"deleteall\n", _file(_DOCUMENT, Version(PLAIN, document))]
        for folder, files in (("sent", self.sent), ("artifacts", self.artifacts)):
            stream += [_file(f"{folder}/{name}", version) for name, version in files.items()]
        stream += [f"\nget-mark :2\nreset {_DRAFT}\n".encode()]
        return self.model_copy(update={"commit": git.line("fast-import", "--quiet", feed=b"".join(stream))})

    @classmethod
    def load(cls, git: Git, commit: str) -> "Checkpoint":
        rows = (row.split(None, 3) for row in split(git.run("ls-tree", "-r", "-z", commit)))
        blobs = {path: objects.Blob(mode, sha) for mode, _, sha, path in rows}
        contents = objects.load(git, blobs.values())
        files = {path: version for path, blob in blobs.items() if (version := contents[blob])}
        try:
            checkpoint = cls.model_validate_json(files.pop(_DOCUMENT).data)
        except (KeyError, ValidationError):
            raise RunError(
                "A job's checkpoint cannot be read. Run the same version of rooroo on every machine."
            ) from None
        for path, version in files.items():
            folder, _, name = path.partition("/")
            target = checkpoint.sent if folder == "sent" else checkpoint.artifacts
            target[name] = version
        checkpoint.commit = commit
        return checkpoint


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _commit(mark: int, parents: list[str]) -> bytes:
    links = "".join(f"{'merge' if n else 'from'} {parent}\n" for n, parent in enumerate(parents))
    committer = f"rooroo <rooroo@localhost> {int(time.time())} +0000"
    return f"commit {_DRAFT}\nmark :{mark}\ncommitter {committer}\ndata 4\nJob\n{links}".encode()


def _file(path: str, version: Version) -> bytes:
    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f'M {version.mode} inline "{quoted}"\ndata {len(version.data)}\n'.encode() + version.data + b"\n"
