"""The gate that runs tests which the author never saw. A red one only goes to the judge, since many are wrong."""

from collections.abc import Mapping
from textwrap import indent

from experts.envelope import Envelope
from experts.permissions.path_guard import EXAM, STATE
from experts.roles.catalog import may_change_code
from experts.text import clip
from navigator.engine.verify.candidate import Candidate
from navigator.engine.verify.check_runner import CheckRunner
from navigator.engine.verify.verdicts import NeedsApproval, Pass, SendBack, Verdict
from navigator.store.exam import FAILURES, Test
from navigator.store.task import Examined, Findings, Standing
from navigator.store.transcript import rounds_since_user
from navigator.tasks.examining import TOPIC
from navigator.tasks.proof import results
from navigator.tasks.proof.files import is_document
from navigator.workspace.git.files import Version

MAX_ROUNDS = 2


async def subject(candidate: Candidate) -> str | None:
    if not (candidate.settings.examine and may_change_code(candidate.role)):
        return None
    return None if all(map(is_document, candidate.task.changed_paths)) else f"{candidate.tree} {len(candidate.steps)}"


async def judge(candidate: Candidate, runner: CheckRunner) -> Verdict:
    examiner = runner.examiner
    assert examiner
    with runner.busy("examiner"):
        tests, files, note = await examiner.tests()
    found = Findings(note=note)
    rulings: list[tuple[Test, Envelope]] = []
    for number, test in enumerate(tests, 1):
        has_run = await _run(test, f"the examiner's test {number}", files, candidate, runner)
        examiner.save()
        if has_run and test.failure is not None:
            with runner.busy("judge"):
                rulings.append((test, await examiner.ask_judge(test)))
        status: Standing = "untested" if not has_run else "confirmed" if test.failure is None else "disputed"
        found.requirements.append(Examined(quote=test.requirement.quote, status=status))
    unmet = "".join(f"\n- {test.requirement.quote}" for test, ruling in rulings if ruling.status == "Done")
    if unmet and rounds_since_user(candidate.steps, "examiner") < MAX_ROUNDS:
        advice = "You cannot see its test. Make the requirement hold for every input, and report again."
        return SendBack("examiner", f"The work does not meet this part of the goal:{unmet}", advice, findings=found)
    doubts = [_doubt(test, ruling, candidate.task.id) for test, ruling in rulings if ruling.status != "Failed"]
    if doubts:
        text = "\n\n".join([*doubts, "Land it as it is? (yes, drop, or say what must change)"])
        return NeedsApproval(text, TOPIC, findings=found)
    return Pass(findings=found)


async def _run(test: Test, name: str, files: Mapping[str, Version], candidate: Candidate, runner: CheckRunner) -> bool:
    """Record how it ends on the candidate. False if it can show nothing."""
    if not (command := test.requirement.command):
        return False
    if test.fails_before is None:
        before = await runner.run_unseen(command, [], files, name)
        test.fails_before = bool(before.fault) if before else None
    is_due = test.fails_before and test.tree != candidate.tree
    ran = await runner.run_unseen(command, None, files, name) if is_due else None
    if ran and (ran.fault or not results.ran_no_test(ran.tests)):  # one that is skipped confirms nothing
        test.tree = candidate.tree
        test.failure = f"{clip(ran.result.output, 6000)}\n[It {ran.fault}.]" if ran.fault else None
    return bool(test.fails_before) and test.tree == candidate.tree


def _doubt(test: Test, ruling: Envelope, task_id: str) -> str:
    """The author can read a question, so it quotes a test only where the user has to choose between two values."""
    said = f"The goal says: {test.requirement.quote}"
    if ruling.status == "Done":
        return f"{said}\nThe work still fails its test: see `{STATE}/tasks/{task_id}/{EXAM}/{FAILURES}`."
    printed = "\n".join((test.failure or "").strip().splitlines()[-12:])
    return f"{said}\n{ruling.question}\nThe examiner's test printed:\n\n{indent(clip(printed, 1200), '    ')}"
