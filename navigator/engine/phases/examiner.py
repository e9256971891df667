"""The examiner's and the judge's turns. Both work in a copy of the project as it was before the task."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from experts.envelope import Envelope, Tests
from experts.permissions.access import Access
from experts.permissions.path_guard import EXAM, PathGuard
from experts.roles.catalog import may_change_code
from experts.roles.role import Role
from experts.sandbox.copies import remove
from experts.steps import Refusal, Step
from experts.text import some_of
from experts.tools.project_map import project_map
from navigator.engine.job import Job
from navigator.engine.phases.side_turn import SideTurn
from navigator.engine.phases.surroundings import limits_of_commands
from navigator.engine.verify.check_runner import Examining
from navigator.store.exam import Exam, ExamFolder, Test
from navigator.tasks import examining
from navigator.tasks.proof.files import is_document
from navigator.workspace.git import files
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import in_thread
from navigator.workspace.isolation import Owner, Work, WorkDir, is_engine_path

EXAMINER, JUDGE = "rooroo-examiner", "rooroo-judge"


def examiner_of(job: Job, tree: WorkDir) -> Examining | None:
    if job.examiner is None and job.run.settings.examine and may_change_code(job.role):
        job.examiner = Examiner(job, tree)
    return job.examiner


class Examiner:
    """One for each open working folder. It stops when that closes, and a later one goes on from the transcripts."""

    def __init__(self, job: Job, tree: WorkDir) -> None:
        self._job, self._tree, self._folder = job, tree, ExamFolder(job.folder)
        self._goal = examining.goal_text(job.run.board, job.task)
        self._writing: asyncio.Task[None] | None = None
        exam, goal = self._folder.load(), examining.digest(self._goal)
        if exam is None or exam.goal != goal:
            if exam:  # the user has rewritten the goal
                remove(self._folder.path)
            exam = Exam(goal=goal, work=Work(isolation="copy"))
        self._exam = exam
        self.save()  # the folder must exist before the author's commands start, or the sandbox could not hide it

    def save(self) -> None:
        self._folder.save(self._exam)

    def watch(self, step: Step) -> None:
        """Have the tests written while the author works, as soon as its work is more than documents."""
        is_edit = step.kind == "call" and "edit" in (step.effect, step.tool)  # an agent's own tool is named so
        if is_edit and not (is_document(step.text) or is_engine_path(step.text)):
            self._start()

    def _start(self) -> None:
        if self._writing is None and self._exam.tests is None:
            self._writing = asyncio.create_task(self._write())

    async def tests(self) -> tuple[list[Test], dict[str, Version], str]:
        """With their files, and the reason if there are none."""
        self._start()
        if self._writing:
            await asyncio.shield(self._writing)  # the merge queue may cancel a gate, and start it again
        return self._exam.tests or [], self._folder.read_files(), self._exam.note

    async def ask_judge(self, test: Test) -> Envelope:
        answers = self._answers()
        key, judged = examining.failure_key(test, answers), self._exam.judged
        if key not in test.rulings:
            judged += [] if judged[-1:] == [key] else [key]
            self.save()
            async with self._old_project() as copy:
                turn = SideTurn(self._job, "judge", JUDGE, is_secret=True)
                if not turn.has_begun(len(judged)):
                    turn.begin(
                        len(judged), examining.judges_briefing(self._goal, answers, test, self._folder.read_files())
                    )
                await copy.begin_turn()
                ruling = await turn.work(copy, self._access(JUDGE, copy, groups=(), finishes=("report",)))
            assert isinstance(ruling, Envelope)
            test.rulings[key] = ruling
            self.save()
        return test.rulings[key]

    async def close(self) -> None:
        if self._writing:
            self._writing.cancel()
            await asyncio.gather(self._writing, return_exceptions=True)

    async def _write(self) -> None:
        async with self._old_project() as copy:
            access = self._access(EXAMINER, copy, finishes=("submit_tests", "report"))
            turn = SideTurn(self._job, "examiner", EXAMINER, is_secret=True)
            if not turn.has_begun(1):
                limits = " ".join(await limits_of_commands(self._job.run.services, access.role))
                project = project_map(PathGuard(access))
                turn.begin(
                    1, examining.examiners_briefing(self._goal, self._answers(), self._job.task, limits, project)
                )
            was_told = False
            while True:
                await copy.begin_turn()
                await in_thread(copy.note_command)
                outcome = await turn.work(copy, access)
                changes = await copy.changes()
                requirements = outcome.requirements if isinstance(outcome, Tests) else []
                edited = [change.path for change in changes if change.kind != "added"]
                if wrong := examining.misquoted(requirements, f"{self._goal}\n{self._answers()}"):
                    text = f"These quotes are not in the goal: {'; '.join(map(repr, wrong))}"
                    turn.record(Refusal(cause="claims", text=text, advice="Copy its words exactly, and submit again."))
                elif isinstance(outcome, Envelope) and outcome.status != "Failed":
                    advice = "Nobody reads a report or answers a question. Finish with submit_tests."
                    turn.record(Refusal(cause="report", text="No tests were handed in.", advice=advice))
                elif requirements and edited and not was_told:  # once, since a build may change a lock file each time
                    was_told = True
                    await copy.restore(edited)
                    text = f"Only new files are kept, so your changes to {some_of(edited)} were taken back."
                    turn.record(Refusal(cause="claims", text=text, advice="Make the tests work so, and submit again."))
                else:
                    break
            added = (change.path for change in changes if change.kind == "added")
            self._folder.keep_files({path: files.read(copy.folder, path) for path in added})
            self._exam.tests = [Test(requirement=requirement) for requirement in requirements]
            if not any(requirement.command for requirement in requirements):
                self._exam.note = outcome.reason if isinstance(outcome, Tests) else getattr(outcome, "message", "")
            self.save()
            await copy.restore([change.path for change in changes])

    @asynccontextmanager
    async def _old_project(self) -> AsyncIterator[WorkDir]:
        copy = await self._tree.copy_of_base(Owner(f"{self._job.task.id}/{EXAM}", self._exam.work, self.save))
        try:
            yield copy
        finally:
            await copy.close()

    def _access(self, slug: str, copy: WorkDir, **limits: object) -> Access:
        run, task = self._job.run, self._job.task
        role: Role = run.board.catalog.role(slug).model_copy(update={"owns": (), "updates_memory": False, **limits})
        return Access(role=role, folder=copy.folder, home=run.root, task_id=task.id, is_blind=True, is_examined=True)

    def _answers(self) -> str:
        return examining.users_words(self._job.task, len(self._job.steps))
