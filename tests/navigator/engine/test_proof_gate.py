"""Which work must be proved, and what the user is asked when a reviewer has looked at doubtful work."""

import asyncio
from dataclasses import fields
from types import SimpleNamespace

import pytest

from experts.roles.catalog import Catalog
from navigator.config.settings import Settings
from navigator.engine.verify import doubts, examination, proof, review
from navigator.engine.verify.candidate import Candidate
from navigator.engine.verify.verdicts import NeedsApproval, Pass, SendBack
from navigator.store.queue.entry import Entry
from navigator.store.task import Findings, Proof, Task
from navigator.tasks.due_checks import Due
from navigator.tasks.proof.files import SortedChanges
from navigator.workspace.isolation import Change

OBJECTS = NeedsApproval("objection", "review")


@pytest.mark.parametrize(
    ("reviewed", "reasons", "shown"),
    [
        (Pass(), [], []),
        (Pass(), ["weakened"], ["weakened"]),
        (OBJECTS, [], ["objection"]),
        (OBJECTS, ["weakened"], ["weakened", "literal"]),
    ],
)
def test_no_review_stands_in_for_the_question_about_changed_tests(monkeypatch, reviewed, reasons, shown):
    monkeypatch.setattr(review, "judge", lambda *_: asyncio.sleep(0, reviewed))
    task = Task(entry=Entry(task_id="A", goal="Go."), role="rooroo-developer")
    given = {"task": task, "steps": [], "due": Due(), "file_names": list, "role": SimpleNamespace(must_edit=True)}
    given["settings"] = Settings(review=True, proof="hold")
    candidate = Candidate(**dict.fromkeys(field.name for field in fields(Candidate)) | given)
    found = Proof(finding="tests-changed" if reasons else "proved", reasons=reasons, signs=["literal"])
    task.attempt.verdicts["proof"] = Findings(judged=asyncio.run(proof.subject(candidate)), proof=found)
    text = getattr(asyncio.run(proof.judge(candidate, None)), "text", "")
    assert [word for word in ("objection", "weakened", "literal") if word in text] == shown


@pytest.mark.parametrize(
    ("name", "is_bound"), [("developer", True), ("backend", True), ("documenter", False), ("flow-test", False)]
)
def test_a_projects_own_limit_frees_no_role_from_the_proof_or_the_examiner(tmp_path, name, is_bound):
    (tmp_path / ".rooroo/roles").mkdir(parents=True)
    (tmp_path / ".rooroo/roles/backend.md").write_text("---\ngroups: [read, edit]\nwrites: ^src/\n---\nWrite code.")
    role = Catalog(tmp_path).role(name)
    task = Task(entry=Entry(task_id="A", goal="Go."), role=role.slug)
    task.changes = [Change("src/docs/a.svg", "modified")]
    given = {"task": task, "steps": [], "due": Due(["suite"]), "role": role}
    given["settings"] = Settings(examine=True, proof="require")
    candidate = Candidate(**dict.fromkeys(field.name for field in fields(Candidate)) | given)
    verdict = doubts.settle(candidate, SortedChanges(code=task.changed_paths), Proof())
    assert isinstance(verdict, SendBack if is_bound else Pass)
    assert bool(asyncio.run(examination.subject(candidate))) == is_bound
