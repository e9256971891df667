"""Workers do the work, and the navigator lands it on each task's branch."""

from tests.harness.model import done, write
from tests.harness.project import task


def test_a_worker_sees_the_branches_that_its_task_builds_on(project, cluster):
    project.commit()
    project.queue(task("left"), task("right"), task("both", "left", "right", verify="cat left right both"))
    cluster.model.on("*", lambda heard: write(heard.task) + done())

    cluster.run(project, "batch", "--branch", "rooroo/{id}", "--jobs", "2")

    assert project.git("ls-tree", "--name-only", "rooroo/both").split() == ["both", "left", "right"]
    assert project.git("ls-tree", "--name-only", "rooroo/left") == "left\n" and not project.landed()
