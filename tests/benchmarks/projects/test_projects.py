import os

import pytest

from experts.sandbox import bubblewrap
from tests.benchmarks.projects.trial import Trial

pytestmark = [
    pytest.mark.skipif(os.environ.get("ROOROO_TEST_DOWNLOADS") != "1", reason="needs ROOROO_TEST_DOWNLOADS=1"),
    pytest.mark.skipif(not bubblewrap.find(), reason="needs bubblewrap"),
]


@pytest.mark.parametrize("name", ["itsdangerous", "concat-map", "jsmn"])
def test_on_a_real_project_only_the_good_task_lands(name, tmp_path):
    trial = Trial(name, tmp_path)
    trial.prepare()
    result = trial.run()
    assert result.is_right, result.log
