import pytest

from tests.experts.acp.scripts import FakeAgent
from tests.harness.project import task


@pytest.fixture
def agent(project):
    project.write("kept.txt", "as it was")
    project.commit()
    project.queue(task("A"))
    return FakeAgent(project)
