"""The page of `rooroo serve`, in a real browser."""

import json
import signal
import threading
from urllib.parse import urlsplit

import pytest

from tests.harness.browser import Browser, needs_browser
from tests.harness.model import call, done, give_up, held, plan, question, write
from tests.harness.project import task, until
from tests.harness.service import Service

pytestmark = [pytest.mark.slow, needs_browser]

TYPED = "document.activeElement.value"


@pytest.fixture
def browser(project):
    project.write("value.txt", "1")
    project.write("tests/check.sh", "grep 1 value.txt")
    project.commit()
    with Browser(project.base) as opened:
        yield opened
        assert not opened.errors


def row(name):
    return f".task[data-words^='{name} ']"


def send(browser, place, text, button):
    browser.click(f"{place} textarea")
    browser.type(text)
    browser.click(f"{place} button", button)


def test_a_goal_is_planned_answered_revised_and_undone_by_keyboard_and_mouse(project, model, browser):
    gate = threading.Event()
    model.on("rooroo-planner", plan({"id": "one", "goal": "Add <b>a.txt</b>."}))
    model.on("rooroo-developer", question("All of src/*/*.py?"), write("a.txt") + done())
    model.on("slow", call("read_file", path="value.txt"), held(write("b.txt", "news"), gate), held(done()))
    service = Service(project, "--jobs", "2")
    browser.open(service.link)
    browser.press("Tab")
    browser.type("Do a big job.")
    for key in ("Tab", "Tab", "Enter"):
        browser.press(key)
    browser.wait_for(".need", "Add <b>a.txt</b>.")
    assert browser.value("document.querySelector('#goal textarea').value") == ""
    browser.click(".need button", "Run")
    browser.wait_for(".need", "All of src/*/*.py?")

    service.command("add", id="slow", goal="Take your time.")
    browser.click(f"{row('slow')}[data-status=running] > summary")
    send(browser, row("slow"), "No hurry.", "Tell")
    browser.wait_for("#outcome", "will read it")
    browser.click(".need textarea")
    browser.type("Yes, ")
    gate.set()
    browser.wait_for(f"{row('slow')} .message", "write_file b.txt")
    browser.wait_for(f"{row('slow')} .message", "No hurry.")
    browser.type("all.")
    assert browser.value(TYPED) == "Yes, all.", "the text and the focus outlive an update"
    browser.reload()
    browser.click(".need textarea")
    browser.press("Enter", control=True)
    browser.wait_for("h1", "2 of 3 tasks done")
    assert "answered: Yes, all." in model.requests[-1].text and project.exists("a.txt")

    browser.click(f"{row('slow')} > summary")
    browser.click(f"{row('slow')} button", "Cancel task")
    service.reaches("slow", "cancelled")
    browser.click(".task > summary", "Add <b>")
    model.on("rooroo-developer", write("c.txt") + done())
    send(browser, ".task[open][data-status=done]", "Add c.txt too.", "Revise")
    until(lambda: project.exists("c.txt"))
    browser.click(".task[open][data-status=done] button", "Undo")
    until(lambda: not project.exists("a.txt"))


def test_held_work_is_judged_beside_its_diff_on_a_phone(project, model, browser):
    project.queue(task("bends", verify="sh tests/check.sh"), task("fails"))
    model.on("bends", write("value.txt", "2") + write("tests/check.sh", "grep 2 value.txt") + done())
    model.on("fails", give_up(), write("fixed.txt") + done())
    service = Service(project, "--trust", "--proof", "hold")
    browser.resize(360, dark=True)
    browser.open(service.link)
    browser.wait_for(".need.waiting .removed", "-grep 1 value.txt")
    assert browser.texts(".need.waiting .file > summary code") == ["tests/check.sh", "value.txt"]
    assert browser.texts(".need.waiting .grade") == ["tests-changed"]
    assert browser.value("document.documentElement.scrollWidth") <= 360
    assert browser.value("document.querySelector('.need button').offsetHeight") >= 44
    send(browser, ".need.waiting", "Why change the test?", "Send back")
    model.wait("bends", 2)
    browser.wait("document.querySelector('.need.waiting textarea')?.value === ''")
    send(browser, ".need.failed", "Try harder.", "Retry")
    browser.wait_for("h1", "1 of 2 tasks done, 1 needs you")
    browser.click(".need.waiting button", "Yes")
    browser.wait_for("h1", "2 of 2 tasks done")
    assert project.read("value.txt") == "2" and "Try harder." in model.heard("fails")[-1].text
    assert not browser.texts(".need")


def test_it_says_when_the_connection_is_lost_and_catches_up(project, model, browser):
    model.on("*", question("Tea?"), write("a.txt") + done())
    for number in range(1000):
        stored = {"entry": {"taskId": f"t{number}", "goal_for_expert": "Old."}, "role": "rooroo-developer"}
        project.write(f".rooroo/tasks/t{number}/state.json", json.dumps(stored | {"status": "done", "started_at": 1}))
    service = Service(project)
    browser.open(service.link)
    assert browser.value("document.querySelectorAll('.task .facts').length") == 0, "details come only when opened"
    browser.call("Network.enable")
    browser.call("Network.setBlockedURLs", urls=["*"])
    service.command("add", id="A", goal="Ask.")
    browser.wait_for("#connection", "is lost")
    service.reaches("A", "waiting")
    browser.call("Network.setBlockedURLs", urls=[])
    browser.click(".need textarea")
    browser.wait("document.querySelector('#connection').hidden")

    browser.type("Green, please.")
    service.command("cancel", id="A")
    browser.wait(f"document.querySelector({json.dumps(row('A') + ' textarea')})?.value === 'Green, please.'")
    service.running.signal(signal.SIGKILL)
    service.running.wait(-signal.SIGKILL)
    browser.wait_for("#connection", "is lost")
    Service(project, "--port", urlsplit(service.link).port)
    browser.wait_for("#connection", "new link")
