"""The gate that runs the checks again on parts of a change, to learn what their passing shows."""

from collections.abc import Collection

from experts.errors import UserError
from experts.text import quoted
from navigator.engine.job import Job
from navigator.engine.verify import checks
from navigator.engine.verify.commands import run_on_part
from navigator.engine.verify.verdicts import NeedsApproval, Pass, SendBack, Verdict, Wait
from navigator.store.task import Proof
from navigator.store.transcript import times_sent_back
from navigator.tasks import test_files
from navigator.tasks.evidence import examine
from navigator.workspace.git import files
from navigator.workspace.isolation import Candidate, TooLargeToCopy


async def note_red_checks(job: Job) -> None:
    """Before the work starts, run the checks whose subject may change in ways that cannot be taken back later.

    Those are a role's artifacts, and outside git whatever commands change.
    """
    attempt, in_git = job.task.attempt, job.run.services.repo is not None
    if attempt.red_before is not None or job.run.settings.proof == "off":
        return
    commands = [] if in_git and job.role.edits_freely else [job.task.entry.verify]
    if not in_git and job.role.edits_freely:
        commands.append(job.route.verify)
    attempt.red_before = []
    for command in dict.fromkeys(filter(None, commands)):
        if (
            not checks.is_green_on_base(job, command)
            and await passes_on_part(job, command, [], "before the work") is False
        ):
            attempt.red_before.append(command)


async def subject(job: Job, candidate: Candidate) -> str | None:
    level, due = job.run.settings.proof, checks.due(job)
    applies = level == "require" or job.task.attempt.red_before or (job.task.changes and await _sorted(job))
    return f"{candidate.tree} {len(job.steps)} {level} {due.now}" if applies else None


async def judge(job: Job, candidate: Candidate) -> Verdict:
    task, due, level = job.task, checks.due(job), job.run.settings.proof
    changes = await _sorted(job) or test_files.Sorted()
    everything = {change.path for change in task.changes}
    results: dict[tuple[str, frozenset[str]], bool | None] = {}

    async def passes(command: str, paths: Collection[str], what: str) -> bool | None:
        key = (command, frozenset(paths))
        if not paths and checks.is_green_on_base(job, command):
            return True
        if key not in results:
            if not paths and command in (task.attempt.red_before or ()):
                results[key] = False
            else:
                results[key] = key[1] == everything or await passes_on_part(job, command, paths, what)
            # In place this ran in a copy, so red counts only if the whole work is green in a copy too.
            if results[key] is False and candidate.base is None:
                results[key] = False if await passes_on_part(job, command, everything, "in a copy") else None
        return results[key]

    commands = (
        []
        if level == "off"
        else [check.command for check in task.checks if check.command in due.now and not check.flaky]
    )
    if level != "off" and changes.old_tests:  # by the end of the plan, the old tests would be forgotten
        commands += [
            command for command in due.deferred if await passes_on_part(job, command, everything, "with its changes")
        ]
    task.attempt.proof = await examine(changes, commands, passes)
    return _require(job, changes, task.attempt.proof) if level == "require" else Pass()


async def passes_on_part(job: Job, command: str, paths: Collection[str], what: str) -> bool | None:
    """None if that cannot be found out."""
    try:
        return not (await run_on_part(job, command, paths, what)).fault
    except TooLargeToCopy:
        return None
    except UserError:
        if job.task.work and job.task.work.isolation == "inplace":  # in a copy, the check would test the user's folder
            return None
        raise


async def _sorted(job: Job) -> test_files.Sorted | None:
    """None if there is neither a check nor an existing test to say anything about."""
    tree, due, settings = await job.tree(), checks.due(job), job.run.settings
    commands, texts = due.now + due.deferred, {}
    for change in job.task.changes:
        old = new = None
        if test_files.needs_text(change.path, settings.tests, commands):
            version = files.read(tree.folder, change.path)
            old, new = await tree.original(change.path), version.data if version else None
        texts[change.path] = (_text(old), _text(new))
    found = test_files.sort_changes(texts, settings.tests, commands)
    has_runs = settings.proof != "off" and due.now
    return found if has_runs or found.old_tests or settings.proof == "require" else None


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="replace")


def _require(job: Job, changes: test_files.Sorted, proof: Proof) -> Verdict:
    if proof.finding == "tests-changed":
        text = f"`{proof.command}` passes only because this task changed {', '.join(proof.files[:10])}."
        see = f"See `rooroo diff {quoted(job.task.id)}`."
        return NeedsApproval(f"{text} {see} Was that meant? (yes, or say what must change)")
    if proof.finding == "proved" or not job.role.edits_freely:
        return Pass()
    if not job.task.changes:
        if job.next.entries or times_sent_back(job.steps, "proof"):
            return Pass()
        return SendBack("proof", "It changed no file.", "Do the work, or report again if the goal needs no change.")
    if all(map(test_files.is_document, changes.code)):
        return Pass()
    if not checks.due(job).now:
        return Wait("--proof require needs a check, and this task has none. Give --verify, or use --proof report.")
    if proof.note:
        return NeedsApproval(f"It could not be proved. {proof.note} Accept it? (yes, or say what must change)")
    text = "The checks pass without this change too, so they do not prove it."
    return SendBack("proof", text, "Add a test that fails without your change and passes with it, and report again.")
