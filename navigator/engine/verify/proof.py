"""The gate that runs the checks again on parts of a change, to learn what their passing shows."""

from collections.abc import Collection

from experts.permissions.walk import Walk
from experts.text import quoted, some_of
from navigator.engine.job import Job
from navigator.engine.verify import checks, claims
from navigator.engine.verify.commands import run_on_part
from navigator.engine.verify.verdicts import NeedsApproval, Pass, SendBack, Verdict, Wait
from navigator.store.task import Proof
from navigator.store.transcript import times_sent_back
from navigator.tasks import test_files
from navigator.tasks.due_checks import distinct
from navigator.tasks.evidence import examine
from navigator.workspace.git import files
from navigator.workspace.isolation import Candidate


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
    for command in distinct(commands):
        is_green = checks.is_green_on_base(job, command) or await passes_on_part(job, command, [], "before the work")
        if is_green is False:
            attempt.red_before.append(command)


async def subject(job: Job, candidate: Candidate) -> str | None:
    task, settings, due = job.task, job.run.settings, checks.due(job)
    has_runs = task.attempt.red_before or (task.changes and (due.all or due.deferred) and settings.proof != "off")
    edited = (change.path for change in task.changes if change.kind != "added")
    may_edit_tests = any(test_files.needs_text(path, settings.tests, []) for path in edited)
    applies = settings.proof == "require" or has_runs or may_edit_tests or claims.may_have_unseen_changes(job)
    return f"{candidate.tree} {len(job.steps)} {settings.proof} {due.now}" if applies else None


async def judge(job: Job, candidate: Candidate) -> Verdict:
    task, due, level = job.task, checks.due(job), job.run.settings.proof
    changes = await _sorted(job, due.all + due.deferred)
    commands = [check.command for check in task.checks if check.command in due.now and not check.flaky]
    others = [*filter(task.passed, due.rechecks), *due.deferred]  # by the plan's end, the old tests would be gone
    if level == "off":
        commands, others = [], []
    proof = task.attempt.proof = await examine(changes, _Runs(job).passes, commands, others, task.entry.verify)
    if not (proof.finding or proof.note or changes.code) and claims.may_have_unseen_changes(job):
        proof.note = "Outside git, the code that its commands may have changed is not seen."
    return _require(job, changes, proof) if level == "require" else Pass()


class _Runs:
    """Runs checks on parts of a task's change, unless the result is known already."""

    def __init__(self, job: Job) -> None:
        self.job, self.whole = job, frozenset(job.task.changed_paths)
        self.in_copies = job.task.in_place
        self.results: dict[tuple[str, frozenset[str]], bool | None] = {}

    async def passes(self, command: str, paths: Collection[str] | None, what: str) -> bool | None:
        job, part = self.job, frozenset(paths or ())
        is_base = paths is None or not (paths or self.in_copies)  # a folder can hold edits that no task has landed
        if is_base and checks.is_green_on_base(job, command):
            return True
        if is_base and command in (job.task.attempt.red_before or ()):
            result: bool | None = False
        else:
            result = (part == self.whole and job.task.passed(command)) or await self._run(command, part, what)
        # Red shows something only if the whole change is green in the same place.
        if result is False and (self.in_copies or not job.task.passed(command)):
            return False if await self._run(command, self.whole, "with all its changes") else None
        return result

    async def _run(self, command: str, part: frozenset[str], what: str) -> bool | None:
        if (command, part) not in self.results:
            self.results[command, part] = await passes_on_part(self.job, command, part, what)
        return self.results[command, part]


async def passes_on_part(job: Job, command: str, paths: Collection[str], what: str) -> bool | None:
    """None if that cannot be found out."""
    ran = await run_on_part(job, command, paths, what)
    return not ran.fault if ran and ran.started else None


async def _sorted(job: Job, commands: list[str]) -> test_files.SortedChanges:
    tree, globs, texts = await job.tree(), job.run.settings.tests, {}
    for change in job.task.changes:
        old, new = None if change.kind == "added" else "", None if change.kind == "deleted" else ""
        if test_files.needs_text(change.path, globs, commands):
            version = files.read(tree.folder, change.path)
            old, new = _text(await tree.original(change.path)), _text(version.data if version else None)
        texts[change.path] = (old, new)
    project = (found.name for found in Walk(job.guard(tree), ".", 20_000))
    return test_files.sort_changes(texts, globs, commands, project)


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="replace")


def _require(job: Job, changes: test_files.SortedChanges, proof: Proof) -> Verdict:
    if proof.finding == "tests-changed":
        text = f"`{proof.command}` passes only because this task changed {some_of(proof.files)}."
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
