import asyncio
from types import SimpleNamespace

import pytest

from experts.agent.expert import Equipment
from experts.models.budget import Budget
from experts.models.options import ModelOptions
from experts.models.registry import Models
from experts.models.transports import litellm
from experts.permissions.access import CommandPolicy
from experts.sandbox.shell import Shell, Surroundings, own_access
from navigator.engine.executor import LocalExecutor, default_check_jobs


@pytest.mark.parametrize(("own_ports", "network", "expected"), [(True, False, 4), (True, True, 1), (False, False, 1)])
def test_checks_run_at_once_only_where_each_has_its_own_ports(own_ports, network, expected):
    assert default_check_jobs(Surroundings(True, network, 60, own_ports), 4) == expected


def test_litellm_starts_to_load_with_the_first_command(tmp_path, monkeypatch):
    started = []
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    monkeypatch.setattr(litellm, "start_import", lambda: started.append(True))
    models = Models(ModelOptions(model="anthropic/any"), Budget(), print)
    shell = Shell(CommandPolicy(commands="allow"))
    executor = LocalExecutor(Equipment(models, shell, str), SimpleNamespace(check=lambda: None), list)

    asyncio.run(executor.prepare())
    assert not started
    asyncio.run(shell.run("true", own_access(tmp_path, tmp_path), approved=True))
    assert started
