import pytest

from tests.harness.model import command, done
from tests.harness.project import task

SECRET = "s3cr3t-4f9a1c77e2b0"


@pytest.mark.slow
def test_a_workers_secret_is_never_pushed_and_the_work_is_sent_back(project, empty_cluster, model):
    project.commit()
    project.queue(task("A"))
    model.on("A", command("echo $APP_TOKEN > debug.txt; echo a > a.txt"), done(), command("rm debug.txt"), done())
    empty_cluster.worker("--commands=allow", APP_TOKEN=SECRET, ROOROO_PASS_ENV="APP_TOKEN").ready()
    empty_cluster.run(project, "batch")
    assert "debug.txt holds [secret:APP_TOKEN]" in model.requests[2].last
    assert project.git("ls-files").split() == ["a.txt"]
    project.write("../leak", f"{SECRET}\n")
    blob = project.git("hash-object", "../leak").strip()
    assert blob.encode() not in empty_cluster.git("cat-file", "--batch-all-objects", "--batch-check")
