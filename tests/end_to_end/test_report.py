"""`rooroo report`, in each of its formats."""

import json
import re
import shlex
import shutil
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from navigator.report import escape
from tests.harness.browser import Browser, needs_browser
from tests.harness.model import call, command, done, give_up, held, plan, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = "</pre><img src=x onerror=alert(1)> ]]> \"'&amp; {{ 7 }} | [a](//b.invalid) @team #12 :tada: ` **b** \x1b[31m"
HOSTILE = f"{MARKUP}\n```\n# heading\n</details><script>document.title=1</script>\x01\uffff"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags = source, []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def part(self, name):
        return re.search(rf'<section id="{name}">(.*?)</section>', self.source, re.DOTALL)[1]

    def text(self, name):
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", self.part(name))).split())

    def having(self, name):
        return [attributes for _, attributes in self.tags if name in attributes.get("class", "").split()]


def page_of(project):
    assert project.run("report").out == f"{project.root / '.rooroo/report.html'}\n"
    assert not (project.root / ".rooroo/report.html").stat().st_mode & 0o077
    return Page(project.read(".rooroo/report.html"))


def record(project, entries, **state):
    """Stands in for a run that would take too long."""
    for entry in entries:
        stored = {"taskId": entry["id"], "goal_for_expert": entry["goal"], "dependencies": entry["dependencies"]}
        recorded = {"entry": stored, "role": "rooroo-developer", "started_at": 1, **state}
        project.write(f".rooroo/tasks/{entry['id']}/state.json", json.dumps(recorded))


def outside_code(markdown):
    """The kinds of markup in it, and the text in which GitHub would look for links and mentions."""
    tokens = [part for block in GITHUB.parse(markdown) for part in [block, *(block.children or [])]]
    kinds = {token.type.removesuffix("_open").removesuffix("_close") for token in tokens}
    return kinds, " ".join(token.content for token in tokens if token.type == "text")


@pytest.fixture
def night(project, model):
    project.write("old.txt", "before\n")
    project.commit()
    project.queue(
        task("good", verify="cat old.txt"),
        task("asks", "good"),
        task("after", "asks"),
        task("bad", verify="seq 200; echo broken-$((6*7)); false"),
        task("dropped"),
    )
    model.on("good", call("read_file", path="old.txt"), write("old.txt", "after\n") + done(message="Rewrote it."))
    model.on("asks", question("Tea or coffee?"))
    model.on("bad", write("half.txt", "half\n"), done())
    project.run("cancel", "dropped")
    project.run("batch", "--jobs", "2", "--trust", code=1)


def test_each_format_tells_the_story_of_a_night(project, night):
    page = page_of(project)
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert sections == ["needs", "tasks", "graph", "timeline", "cost"]
    needs, tasks = page.text("needs"), page.text("tasks")
    assert needs.index("Tea or coffee?") < needs.index('rooroo answer asks "..."') < needs.index("rooroo retry bad")
    assert "holds up 1 more" in needs and "good" not in needs and "dropped" not in needs
    assert len(page.having("box")) == 5 and len(page.having("lane")) == 2 and "exit code 1" in page.text("timeline")
    assert "old.txt +1 \u22121 @@ -1 +1 @@ -before +after" in tasks and "not landed half.txt" in tasks
    assert "Work on good. rooroo-developer" in tasks and "Next rooroo diff good" in tasks
    assert "broken-42" in tasks and "Call read_file old.txt Result before" in tasks
    ids = {attributes["id"] for _, attributes in page.tags if "id" in attributes}
    assert {attributes["href"] for _, attributes in page.tags if "href" in attributes} <= {f"#{id}" for id in ids}
    assert not any("src" in attributes for _, attributes in page.tags) and "url(" not in page.source
    assert project.git("status", "--porcelain") == ""

    markdown = project.run("report", "--format", "md").out
    assert markdown.startswith("## rooroo: 1 of 5 tasks done, 2 need you\n")
    assert (
        markdown.index("Tea or coffee?")
        < markdown.index("broken-42")
        < markdown.index("| done, verified (checked) | `good`")
    )
    for text in (needs, markdown):
        assert re.search("failed.*broken-42.*did not accept:.*All done", text, re.DOTALL), "rooroo's reason comes first"

    suite = ElementTree.fromstring(project.run("report", "--format", "junit").out)[0]
    assert [suite.get(count) for count in ("tests", "failures", "skipped", "errors")] == ["5", "1", "3", "0"]
    cases = {case.get("name").partition(":")[0]: case for case in suite}
    assert "broken-42" in cases["bad"].find("failure").text and cases["good"].find("skipped") is None
    assert cases["asks"].find("skipped").get("message") == "waiting: Tea or coffee?"


SMALLEST_TARGET = """Math.min(...[...document.querySelectorAll("a, summary, button, select")]
    .filter((one) => one.checkVisibility()).map((one) => one.getBoundingClientRect())
    .flatMap((box) => [box.width, box.height]))"""


@needs_browser
def test_the_page_works_in_a_browser_with_no_network(project, night):
    project.run("add", f"{HOSTILE}{'w' * 500} improved zebra", "--id", "odd")
    record(project, [task(f"u{n}") for n in range(21)], status="done", changes=[{"path": "u", "kind": "added"}])
    project.run("report")
    with Browser(project.base) as browser:

        def listed(kind=".task"):
            return browser.texts(f"{kind} > summary code")

        browser.resize(360, dark=True)
        browser.open((project.root / ".rooroo/report.html").as_uri())
        assert browser.value("document.title") == "a project: 22 of 27 tasks done, 2 need you, 21 worth reading"
        assert browser.value("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/))") < 64
        colours = "[...document.querySelectorAll('.grades .grade')].map((one) => getComputedStyle(one).color)"
        assert len(set(browser.value(colours))) == 2
        browser.click(".alone a", "17 more done")
        browser.choose("grade", "checked")
        assert listed() == ["good"]
        browser.reload()
        assert listed() == ["good"]

        browser.click(".legend a", "blocked")
        browser.click(".task > summary")
        browser.click(".task[open] dd", "Needs asks")  # beside the link
        browser.click(".task[open] dt:nth-of-type(4) + dd a", "asks")
        browser.wait_for(".task[open] > summary", "asks")
        browser.click("input")
        browser.type("ZEB")
        assert listed() == ["odd"]
        browser.click(".need.failed a")
        browser.wait_for(".task[open] > summary", "bad")
        assert browser.value("""((output) => {
            const end = document.createRange();
            end.selectNodeContents(output.firstChild);
            return end.getBoundingClientRect().bottom <= output.getBoundingClientRect().bottom;
        })(document.querySelector(".task[open] details .tail"))"""), "a check's last line shows"
        browser.value("history.back()")
        browser.wait("document.querySelector('input').value === 'ZEB'")
        browser.click("input")
        browser.type(" proved")
        assert listed() == [] and browser.texts("#no-match")

        browser.click(".legend a", "done")
        browser.choose("status", "")
        assert browser.texts(".drawing .after") == ["after good", "after asks"]
        browser.value("document.querySelectorAll('details').forEach((details) => details.open = true)")
        assert browser.value("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
        assert browser.value(SMALLEST_TARGET) >= 43
        assert browser.value("document.images.length") == 0 and not browser.errors


def test_every_command_that_the_report_prints_works(project, model):
    project.write("tests/check.sh", "false")
    project.commit()
    asks, bends, fails, long = "-it's $x", "bends #1", "fails`", "long"
    entries = [task(asks), task(bends, verify="sh tests/check.sh"), task(fails), task(long), task("gone")]
    project.queue(*entries, task("after", "gone"), path="my list.jsonl")
    model.on(asks, question("Tea?"), done())
    model.on(bends, write("tests/check.sh", "true") + done())
    model.on(fails, give_up())
    model.on(long, write("big.txt", "a line\n" * 20_000) + done())
    model.on("gone", question("Go?"))
    model.on("after", done())
    project.run("batch", "my list.jsonl", "--trust", "--proof", "report", code=1)
    project.run("cancel", "gone")
    with (project.root / ".rooroo/tasks/long/transcript.jsonl").open("a") as transcript:
        transcript.write((json.dumps({"kind": "result", "text": "r" * 4000}) + "\n") * 100)
    printed = {unescape(found) for found in re.findall("<code[^>]*>(rooroo .*?)</code>", page_of(project).source)}
    spans = (
        part for block in GITHUB.parse(project.run("report", "--format", "md").out) for part in block.children or []
    )
    printed |= {span.content for span in spans if span.type == "code_inline" and span.content.startswith("rooroo ")}
    commands = [shlex.split(line.replace('"..."', "Mine."))[1:] for line in printed]
    assert {words[0] for words in commands} == {"answer", "retry", "diff", "show", "batch"}
    assert ["show", long, "--conversation"] in commands and ["retry", "gone"] in commands
    model.on(fails, done())
    model.on("gone", done())
    for words in sorted(commands, key=lambda words: words[0] == "batch"):
        assert project.run(*words).out
    assert set(project.statuses().values()) == {"done"}


@given(st.lists(st.sampled_from([*"`|\\ \n*_~[]()<>&#-+1.a", "```", "**", "&amp;", "src/*/*.py"])).map("".join))
def test_an_experts_markdown_is_highlighted_and_loses_no_character(text):
    shown = escape.rendered(text, 10_000)
    assert unescape(re.sub('<span class="\\w+">|</span>', "", shown)) == text
    assert {tag for tag, _ in Page(shown).tags} <= {"span"}


def test_what_is_highlighted():
    shown = escape.rendered("**Fixed** `a<b` in src/**/x/**/y and 2*3*4\n```\ncode\n```\nend", 1000)
    assert re.findall('(?s)class="(\\w+)">(.*?)</span>', shown) == [
        ("strong", "**Fixed**"),
        ("code", "`a&lt;b`"),
        ("block", "```\ncode\n```\n"),
    ]


def test_each_format_says_why_the_last_run_stopped_until_another_has_run(project, model):
    project.queue(task("first"), task("second", "first"))
    model.on("*", done())
    stopped = project.run("batch", "--json", "--max-tokens", "1", code=4).json["error"]
    page = page_of(project)
    assert stopped in page.text("needs") and stopped in project.run("report", "--format", "md").out
    suite = ElementTree.fromstring(project.run("report", "--format", "junit").out)[0]
    assert suite.find("testcase/error").text == stopped and suite.get("errors") == "1"
    assert page.source.count("Stopped early: ") == 2
    (again,) = re.findall('class="command">rooroo (.*?)<', page.part("needs"))
    project.run(*shlex.split(again), code=None)
    project.run("batch", "--max-tokens", "1m")
    page = page_of(project)
    assert "topped early" not in page.source and len(model.requests) == 2


def test_each_format_gives_the_evidence_and_what_is_worth_reading(project, model):
    project.write("value.txt", "1")
    project.write("tests/check.sh", "grep 1 value.txt")
    project.commit()
    project.queue(
        task("asks"), task("bends", verify="sh tests/check.sh"), task("real", verify="cat new.txt"), task("idle")
    )
    model.on("asks", question("Tea?"))
    model.on("bends", write("value.txt", "2") + write("tests/check.sh", "true") + done())
    model.on("real", write("new.txt") + done())
    model.on("idle", done())
    project.run("batch", "--trust", "--proof", "report", code=3)
    state = json.loads(project.read(".rooroo/tasks/real/state.json"))
    state["attempt"]["verdicts"]["checks"]["checks"][0]["flaky"] = True
    project.write(".rooroo/tasks/real/state.json", json.dumps(state))

    page, markdown = page_of(project), project.run("report", "--format", "md").out
    order = "Tea.*bends.? changed or dropped.*Files: tests/check.sh.*rooroo diff bends"
    assert re.search(order, page.text("needs")) and re.search(order, markdown, re.DOTALL)
    assert re.search("idle.*changed no file.*real.*new.txt passed only on a second run", page.text("reading"))
    assert "2 need you, 2 worth reading" in markdown and "| done (tests-changed) | `bends`" in markdown
    assert "Evidence proved Verified" in page.text("tasks") and "unchanged Not verified" in page.text("tasks")
    suite = ElementTree.fromstring(project.run("report", "--format", "junit").out)
    found = sorted(each.get("value") for each in suite.iterfind(".//property[@name='evidence']"))
    assert found == ["proved", "tests-changed", "unchanged"] and "flaky: cat new.txt" in "".join(suite.itertext())


@pytest.mark.parametrize("how", ["approved", "reverted", "put back"])
def test_a_card_goes_once_its_work_is_approved_or_reverted(project, how):
    for text in ("old", "new"):
        project.write("test_a.py", text)
        project.commit()
    state = {"status": "done", "changes": [{"path": "test_a.py", "kind": "modified"}]}
    state["work"] = {"isolation": "worktree", "landed": True, "commit": project.git("rev-parse", "HEAD").strip()}
    state["attempt"] = {"verdicts": {"proof": {"proof": {"finding": "tests-changed", "files": ["test_a.py"]}}}}
    record(project, [task("A")], **state)
    assert len(page_of(project).having("need")) == 1
    if how == "approved":
        asked = {"kind": "approval", "text": "It changed a test. Was that meant? (yes)", "at": 1, "answer": "yes"}
        record(project, [task("A")], **state, questions=[asked])
    elif how == "reverted":
        project.git("revert", "--no-edit", "HEAD")
        project.write("test_a.py", "newer")
    else:
        project.write("test_a.py", "old")
    project.commit()
    assert page_of(project).text("needs") == "Needs you Nothing."


def test_a_reviewers_verdict_is_shown_and_a_role_that_only_reads_is_not_counted(project):
    state = {"status": "done", "changes": [{"path": "a", "kind": "added"}], "reviews": ["1"]}
    state["attempt"] = {"last_report": "Done.", "verdicts": {"checks": {"checks": [{"command": "x", "passed": True}]}}}
    record(project, [task("liked"), task("disliked")], **state)
    record(project, [task("read")], status="done", role="rooroo-analyzer")
    for name, status in {"liked": "Done", "disliked": "Failed"}.items():
        verdict = {"kind": "outcome", "tool": "report", "arguments": {"status": status, "message": f"I {name} it."}}
        project.write(f".rooroo/tasks/{name}/review.jsonl", json.dumps(verdict) + "\n")
    page = page_of(project)
    assert "approves: I liked it." in page.text("tasks") and "all the same: I disliked it." in page.text("tasks")
    assert len(page.having("reading")) == 1 and "over its reviewer's objection" in page.text("reading")
    assert "<dd>2 of 2 <small>" in page.source and "1 read-only" in page.source


def test_an_unpriced_call_leaves_the_known_cost_standing(project):
    record(project, [task("A")], status="done", usage={"input_tokens": 30, "usd": None})
    event = {"timestamp": "2026-01-01T00:00:00Z", "agent_slug": "dev", "task_id": "A", "event_type": "MODEL_REPLIED"}
    calls = [{"tokens": 20, "usd": 0.73}, {"tokens": 10, "usd": None}]
    project.queue(*(event | {"severity": "info", "details": one} for one in calls), path=".rooroo/logs/activity.jsonl")
    assert "dev 1 30 at least $0.73 10 tokens have no known price" in page_of(project).text("cost")


def test_the_latest_runs_cost_stands_beside_the_total(project, model):
    model.on("*", done())
    for name in ("first", "second"):
        project.run("add", name, "--id", name)
        latest = project.run("batch", "--json").json["usage"]["tokens"]
    total = sum(heard.tokens + 10 for heard in model.requests)
    assert f'<dd>{total:,}</dd><dd class="quiet">{latest:,} in the latest run' in page_of(project).source


def test_a_blocked_task_names_every_blocker(project):
    record(project, [task("one"), task("two")], status="failed")
    project.queue(task("one"), task("two"), task("middle", "two"), task("last", "one", "middle"))
    page = page_of(project)
    assert "Needs one (failed), two (failed)." in page.text("tasks")
    assert re.search("two failed holds up 2 more.*one failed holds up 1 more", page.text("needs"))


def test_text_stays_text(project, model):
    odd = "<img a=\"'>`|@team"
    project.commit()
    project.queue(task(odd, goal=HOSTILE), task("fails", goal=HOSTILE), task("works"), task("waits", odd))
    model.on(odd, question(HOSTILE))
    model.on("fails", give_up(HOSTILE, error_details=HOSTILE))
    model.on("works", write("tests/<img>|`@team.txt", HOSTILE) + done(message=HOSTILE))
    project.run("batch", code=1)

    page = page_of(project)
    tags = [tag for tag, _ in page.tags]
    assert "img" not in tags and tags.count("script") == 1 and not re.search("[\x01\x1b]", page.source)
    assert all(MARKUP.removesuffix(" \x1b[31m") in page.text(part) for part in ("needs", "tasks"))

    markdown = project.run("report", "--format", "md").out
    kinds, text = outside_code(markdown)
    assert not kinds & {"html_block", "html_inline", "link", "image", "strong", "em"}
    assert not re.search("[@#<]|:tada:|//", text)
    shown = GITHUB.render(markdown)
    assert "<h1>" not in shown and shown.count("<td") == 4 * 5 + 4 and "<code>&lt;img a=&quot;'&gt;`|@team" in shown

    suite = ElementTree.fromstring(project.run("report", "--format", "junit").out)[0]
    assert len(suite) == 4 and "</details><script>" in suite.find("testcase/failure").text


@given(st.lists(st.sampled_from([*"`|\\ \n*_~[]()<>&#@:$!a1.", "www.", "GH-", "://", "\u2028"])).map("".join))
def test_no_text_makes_markup_in_a_table_cell_or_escapes_a_code_block(text):
    markdown = f"| a | b |\n|-|-|\n| {escape.cell(escape.words(text))} | last |\n\n{escape.fenced(text)}\n\nend"
    kinds, rest = outside_code(markdown)
    assert kinds <= {"table", "thead", "tbody", "tr", "th", "td", "inline", "text", "code_inline", "fence", "paragraph"}
    assert rest.endswith("last end") and not re.search(r"[@#$/]|www\.|GH-\d|:\w", rest)


def test_secrets_are_masked_even_if_they_were_not_known_during_the_run(project, model):
    secret = "q7Zr2LmX9vKp4TnB8wYc"
    project.commit()
    project.queue(task("a", goal="x" * 90 + secret, verify=f"echo {secret}"), task("b"))
    made = write("a.txt", secret) + command("echo SETTING=unheard-of > .env.local")
    model.on("a", made, done(message=secret))
    model.on("b", question(secret))
    project.run("batch", "--trust", "--commands", "allow", code=3)
    assert secret in project.read(".rooroo/tasks/a/changes.patch")
    project.git("rm", "--quiet", "a.txt")  # a value that stands in the source is no secret
    project.commit()
    project.write(".env", f"LATE_TOKEN={secret}\n")
    for kind in ("html", "md", "junit"):
        text = project.run("report", "--format", kind, "--output", "-").out
        assert secret[:6] not in text and "[secret:LATE_TOKEN]" in text and "+SETTING" not in text


def test_cleaned_and_damaged_files_leave_gaps_that_are_named(project, model):
    project.queue(task("cleaned"), task("damaged"))
    model.on("*", lambda heard: write(f"{heard.task}.txt") + done(message=f"Said by {heard.task}."))
    project.run("batch", "--isolation", "inplace")
    before = page_of(project)
    (project.root / ".rooroo/tasks/cleaned/transcript.jsonl").unlink()
    for name in ("tasks/damaged/transcript.jsonl", "logs/activity.jsonl"):
        path = project.root / ".rooroo" / name
        path.write_bytes(b"\xff[\n" + path.read_bytes() + b'{"kind": "rep')
    project.write(".rooroo/tasks/damaged/edits.log", "[1]\n")
    page = page_of(project)
    gaps = ["No transcript is kept", "2 damaged line(s)", "Call write_file damaged.txt", "patch cannot be read"]
    assert all(gap in page.text("tasks") for gap in gaps)
    assert (page.part("cost"), page.part("timeline")) == (before.part("cost"), before.part("timeline"))
    shutil.rmtree(project.root / ".rooroo/logs")
    assert page_of(project).part("cost") == before.part("cost")


def test_a_plan_is_drawn_in_order_and_each_role_pays_for_its_own_calls(project, model):
    project.env["ROOROO_PRICES"] = '{"openai/fake": {"input": 100, "output": 100}}'
    model.on("rooroo-navigator", call("triage", route="complex"))
    model.on("rooroo-planner", plan({"id": "last", "dependencies": ["a", "b"]}, "a", "b"))
    model.on("rooroo-developer", done())
    project.run("run", "Big job.")
    page = page_of(project)
    tops = {box["title"].split(": ")[1]: int(re.search(r"top:(\d+)", box["style"])[1]) for box in page.having("box")}
    assert tops["Big job."] < tops["Do a."] == tops["Do b."] < tops["Do last."]
    assert page.part("graph").count("m-3-5") == 4, "an arrow that a longer path implies is left out"
    for role, tasks in (("rooroo-navigator", 1), ("rooroo-planner", 1), ("rooroo-developer", 3)):
        tokens = sum(heard.tokens + 10 for heard in model.heard(role))
        assert f"{role} {tasks} {tokens:,} ${tokens / 10_000:.{2 if tokens >= 1000 else 4}f}" in page.text("cost")


def test_a_report_can_be_made_during_a_run(project, model):
    project.queue(task("slow"), task("next", "slow"))
    model.on("slow", held(done()))
    project.start("batch")
    model.wait("slow")
    page = page_of(project)
    assert [row["data-status"] for row in page.having("task")] == ["running", "pending"]
    assert page.having("unfinished") and "in progress" in page.text("needs")


def test_a_chain_of_a_thousand_folds_around_the_task_that_failed(project):
    entries = [task(f"t{n}", *[f"t{n - 1}"] * (n > 0)) for n in range(1000)]
    record(project, entries[:600], status="done")
    record(project, entries[600:601], status="failed")
    project.queue(*entries[600:])
    page = page_of(project)
    assert len(page.having("task")) == 1000 and len(page.having("box")) == 5
    assert "599 tasks in a row done t1 … t599 after t0 Work on t600. failed" in page.text("graph")
    assert "holds up 399 more" in page.text("needs")


def test_a_wide_fan_folds_into_one_box(project):
    middle = [task(f"m{n}", "first") for n in range(50)]
    project.queue(task("first"), *middle, task("last", *(entry["id"] for entry in middle)))
    page = page_of(project)
    assert len(page.having("box")) == 3 and "50 tasks side by side" in page.text("graph")


def test_markdown_fits_in_a_comment_and_counts_what_it_leaves_out(project):
    asked = [{"kind": "question", "text": "どちら ``` " * 500, "at": 1}]
    record(project, [task(f"t{n}") for n in range(200)], status="waiting", questions=asked)
    markdown = project.run("report", "--format", "md").out
    listed = markdown.count("asks a question")
    assert len(markdown.encode()) < 65_536 and listed >= 8
    assert f"{200 - listed} more need you" in outside_code(markdown)[1]


def test_a_long_task_keeps_its_briefing_and_its_end(project, model):
    project.queue(task("long"))
    model.on("long", write("big.txt", "a line\n" * 20_000) + write("small.txt") + done(message="The end."))
    project.run("batch")
    first, *rest = project.read(".rooroo/tasks/long/transcript.jsonl").splitlines(keepends=True)
    filler = json.dumps({"kind": "result", "text": "r" * 30_000}) + "\n"
    project.write(".rooroo/tasks/long/transcript.jsonl", "".join([first, filler * 100, *rest]))
    page = page_of(project)
    assert len(page.source) < 450_000
    cut = r"small.txt \+1 .* \+x .*big.txt.*more lines are left out.*rooroo diff long"
    assert re.search(f"{cut}.*Briefing.*steps are left out.*message: The end.*rooroo show long", page.text("tasks"))


def test_a_broken_queue_is_reported_and_never_passes_for_an_empty_one(project):
    project.queue(task("a", "b"), task("b", "a"), task("self", "self"))
    assert "wait for each other" in page_of(project).text("needs")
    project.write(".rooroo/queue.jsonl", "{not json\n")
    ended = project.run("report", "--format", "junit")
    assert "line 1" in ElementTree.fromstring(ended.out).find(".//error").text and "line 1" in ended.err
    assert "line 1" in project.run("report", "--format", "md").out


def test_where_the_output_goes(project):
    assert "no tasks" in project.run("report", code=2).err
    assert project.run("report", "--format", "md").out.strip() == "## rooroo: No tasks"
    assert "html, md or junit" in project.run("report", "--format", "pdf", code=2).err
    assert "--output" in project.run("report", "--output", ".", code=2).err
    assert not project.files()
    for name, start in (("out/a.md", "## rooroo"), ("b.xml", "<?xml"), ("c", "<!DOCTYPE")):
        assert project.run("report", "--output", name).out == f"{name}\n" and project.read(name).startswith(start)
