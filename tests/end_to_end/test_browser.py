"""The manual's recipe for a browser, with the real MCP server and Chromium."""

import json
import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.harness.model import call, done, write

ROOT = Path(__file__).parents[2]
RECIPE = (ROOT / "docs/tools.md").read_text().partition("### A browser")[2]
PAGE = """<button onclick="this.textContent = 'Theme ' + 6 * 7; console.error('no palette')">Switch</button>"""


@pytest.fixture
def address(project):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=project.root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_recipe_names_the_version_that_is_tested():
    assert re.search(r"@playwright/mcp@[\d.]+", RECIPE)[0] in (ROOT / ".ci/run").read_text().split()


@pytest.mark.skipif(
    not (find_spec("mcp") and shutil.which("playwright-mcp") and Path("/usr/bin/chromium").exists()),
    reason="needs the mcp extra, playwright-mcp and chromium",
)
def test_dev_checks_its_own_edit_in_a_browser(project, model, address):
    recipe = json.loads(re.search(r"```json\n(.*?)```", RECIPE, re.DOTALL)[1])
    if os.geteuid() == 0:
        recipe["mcpServers"]["browser"]["args"].append("--no-sandbox")
    project.write(".roo/mcp.json", json.dumps(recipe))
    project.commit()

    def click(heard):
        return call("mcp_browser_browser_click", target=re.search(r'button "Switch" \[ref=(\w+)', heard.last)[1])

    look, console = call("mcp_browser_browser_snapshot"), call("mcp_browser_browser_console_messages", level="error")
    visit = call("mcp_browser_browser_navigate", url=address)
    model.on("dev", write("index.html", PAGE), visit, look, click, look, console, done())
    words = ["The theme switcher is broken", "--team", "requirements", "--isolation", "inplace", "--trust"]
    project.run("run", *words)
    assert "Theme 42" in model.requests[-2].last and "no palette" in model.requests[-1].last
    assert project.git("status", "--porcelain") == "?? index.html\n"
