"""What follows from a task's evidence at each level of --proof: it lands, goes back, or waits for the user."""

import textwrap

from experts.permissions.path_guard import BANK
from experts.roles.catalog import may_change_code
from experts.secrets import mask
from experts.text import clip, quoted
from navigator.engine.verify.candidate import Candidate
from navigator.engine.verify.verdicts import NeedsApproval, Pass, SendBack, Verdict, Wait
from navigator.store.question import DOUBTS
from navigator.store.task import Proof
from navigator.store.transcript import times_sent_back
from navigator.tasks.proof import results
from navigator.tasks.proof.files import SortedChanges, is_document


def settle(candidate: Candidate, changes: SortedChanges, proof: Proof) -> Verdict:
    level = candidate.settings.proof
    if level not in ("hold", "require"):
        return Pass()
    # Only once: the goal may be to switch that test off, which the user can then confirm.
    if proof.skipped_while_red and not times_sent_back(candidate.steps, "skipped-test"):
        text = f"It skips {results.listed(proof.skipped_while_red)}, which fails."
        return SendBack(
            "skipped-test", text, "A skipped test is not fixed. Let it run, make it pass, and report again."
        )
    if proof.reasons or proof.signs:
        signs = ["It may be getting round its tests.", *proof.signs] if proof.signs else []
        see = f"See `rooroo diff {quoted(candidate.task.id)}`."
        text = clip(mask("\n\n".join(map(_as_markdown, [*proof.reasons, *signs]))), 4000)
        # On a later base, the same work may raise more doubts, which an earlier yes does not cover.
        topic = " ".join([DOUBTS, str(len(proof.reasons) + len(proof.signs)), *sorted(proof.files)])
        return _ask(text, f"{see} Land it?", topic)
    if proof.finding == "proved":
        return Pass()
    if not candidate.task.changes:
        return _unchanged(candidate)
    return _require(candidate, changes, proof) if level == "require" else Pass()


def _unchanged(candidate: Candidate) -> Verdict:
    role, task = candidate.role, candidate.task
    # The memory bank is no part of the change. A role that may edit only documents may also write an artifact.
    edited = [step.path for step in candidate.steps if step.kind == "call" and step.effect == "edit"]
    has_written = any(not role.edits_freely or (role.updates_memory and f"{BANK}/" in path) for path in edited)
    if not role.must_edit or candidate.passes_on or task.updates_memory or has_written:
        return Pass()
    if candidate.settings.proof == "require" and not times_sent_back(candidate.steps, "proof"):
        return SendBack("proof", "It changed no file.", "Do the work, or report again if the goal needs no change.")
    said = clip(candidate.report.message, 1000)
    return _ask(f"{task.role} changed no file, and reports: {said}", "Is it done all the same?", "unchanged")


def _require(candidate: Candidate, changes: SortedChanges, proof: Proof) -> Verdict:
    if not may_change_code(candidate.role) or changes.only_inline or all(map(is_document, changes.code)):
        return Pass()
    if not candidate.due.now:
        return Wait("--proof require needs a check, and this task has none. Give --verify, or use --proof hold.")
    if proof.note:
        return _ask(f"It could not be proved. {proof.note}", "Accept it?", "unproved")
    text = "The checks pass without this change too, so they do not prove it."
    return SendBack("proof", text, "Add a test that fails without your change and passes with it, and report again.")


def _as_markdown(reason: str) -> str:
    """Any lines after the first are code."""
    sentence, _, code = reason.partition("\n")
    return f"{sentence}\n\n{textwrap.indent(code, '    ')}".rstrip()


def _ask(reason: str, question: str, topic: str) -> NeedsApproval:
    return NeedsApproval(f"{reason}\n{question} (yes, drop, or say what must change)", topic)
