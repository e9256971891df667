"""What the examiner has written for a task, in a folder that no other expert can read."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from experts import disk
from experts.envelope import Envelope, Requirement
from experts.errors import UserError
from experts.permissions.path_guard import EXAM
from navigator.workspace.git import files
from navigator.workspace.git.files import Version
from navigator.workspace.isolation import Work

FAILURES = "failures.txt"  # what the red tests printed, for the user


class Test(BaseModel):
    requirement: Requirement
    fails_before: bool | None = None  # None until it has been tried on the old code
    tree: str = ""  # the candidate that it last ran on
    failure: str | None = None  # what it printed there, if it failed
    rulings: dict[str, Envelope] = {}  # the judge's, by what it was shown


class Exam(BaseModel):
    goal: str  # a digest of the text that it was written from
    work: Work  # of the examiner's own copy
    tests: list[Test] | None = None  # None until the examiner has ended
    note: str = ""  # why there are none
    judged: list[str] = []  # what each turn of the judge's transcript was about


class ExamFolder:
    def __init__(self, task_folder: Path) -> None:
        self.path = task_folder / EXAM

    def load(self) -> Exam | None:
        try:
            return Exam.model_validate_json((self.path / "exam.json").read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise UserError(f"{self.path} is damaged. Delete it, and the tests are written again.") from None

    def save(self, exam: Exam) -> None:
        self.path.mkdir(exist_ok=True)
        disk.replace(self.path / "exam.json", exam.model_dump_json().encode())
        self._list_failures(exam)

    def keep_files(self, versions: dict[str, Version | None]) -> None:
        files.write(self.path / "files", versions)

    def _list_failures(self, exam: Exam) -> None:
        failed = (test for test in exam.tests or [] if test.failure is not None)
        texts = [f"{test.requirement.quote}\n$ {test.requirement.command}\n{test.failure}\n" for test in failed]
        if texts:
            disk.replace(self.path / FAILURES, "\n".join(texts).encode(errors="replace"))
        else:
            (self.path / FAILURES).unlink(missing_ok=True)

    def read_files(self) -> dict[str, Version]:
        folder = self.path / "files"
        names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
        return {name: version for name in names if (version := files.read(folder, name))}
