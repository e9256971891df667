"""What the embedded model says when it cannot start."""

import asyncio
import subprocess
import sys

import pytest

from experts.errors import ModelUnavailable
from experts.models.local.engine import LocalModel
from experts.models.options import ModelOptions
from experts.models.protocol import Request


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(ModelUnavailable, match=r"pip install .*\[local\]"):
        asyncio.run(LocalModel("local", ModelOptions(), print).load())


def test_native_tools_are_refused_not_ignored():
    request = Request("role", "task", [], tools=[{"function": {"name": "report"}}])
    with pytest.raises(ModelUnavailable, match="tool_calls"):
        asyncio.run(LocalModel("local", ModelOptions(), print).complete(request))


def test_importing_the_engine_does_not_import_the_extra():
    code = "import sys, experts.models.local.engine as e; print(sorted({*e.EXTRA, 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
