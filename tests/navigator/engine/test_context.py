from types import SimpleNamespace

from navigator.config.settings import Settings
from navigator.engine.context import Baseline, RunContext


def test_a_tolerated_default_check_excuses_no_check_that_a_task_has_kept():
    run = SimpleNamespace(settings=Settings(), baseline=Baseline(default_check="npm test", is_red_tolerated=True))
    assert RunContext.allows_red(run, "npm test") and not RunContext.allows_red(run, "pytest")
    run.settings = Settings(allow_red=True)
    assert RunContext.allows_red(run, "pytest")
