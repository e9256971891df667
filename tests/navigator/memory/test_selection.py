"""What an expert gets from the bank, and what a search finds."""

import re
import shutil

import pytest

from navigator.memory import index
from tests.navigator.memory.desk import Desk, note


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "project")


def log(count):
    return [f"* [2025-01-01 00:00:00] - Decision {n}: widget {n} is painted grey." for n in range(count)]


def test_a_big_bank_gives_what_matters_and_counts_the_rest(desk):
    lines = [*log(3000), "* [2026-01-01 00:00] - The newest rule is quokka."]
    lines[40] = "* [2025-01-01 00:00:00] - Invoices are rounded the banker's way."
    desk.put("decisionLog.md", "# Decisions\n\nPrices are in cents.\n\n" + "\n".join(lines))
    desk.put("projectbrief.md", "Tides for kayakers.")
    desk.put("activeContext.md", "## Current Work Focus\n- The moon phase")
    desk.bank.record([note("answer", "Postgres", question="Which database?")])
    prompt = desk.prompt("Fix invoice rounding of the widget.", 4000)
    assert re.search("(?s)kayakers.*moon phase.*Postgres.*Which database.*cents.*banker.*quokka", prompt)
    shown = prompt.count("painted grey")
    assert prompt.endswith(f"{2999 - shown} in memory-bank/decisionLog.md). search_memory reaches them.")
    assert 3500 < len(prompt.encode()) <= 4000
    assert "widget 1234 is" in desk.bank.search("widget 1234", limit=1)


def test_an_old_answer_comes_back_for_a_related_goal(desk):
    answers = [f"* [2026-02-01 00:00:00] - Answer (task T{n}): yes\n  In reply to: Paint {n}?" for n in range(300)]
    desk.put("decisionLog.md", "## Answers\n" + "\n".join(answers))
    desk.bank.record([note("answer", "Euros", question="Which currency?")])
    assert "Euros" in desk.prompt("Show the currency", 2000) and "Euros" not in desk.prompt("Other work", 2000)


def test_the_budget_is_never_passed(desk):
    desk.put("潮" * 60 + ".md", "\n".join(f"## 标题 {n % 7}\n- {'潮汐' * n}" for n in range(60)))
    desk.put("projectbrief.md", "word " * 3000)
    for budget in [0, 1, 50, 299, 300, 301, *range(400, 20_000, 977)]:
        prompt = desk.prompt("潮汐", budget)
        assert len(prompt.encode()) <= budget and (budget < 300 or "search_memory" in prompt)


def test_a_small_bank_in_any_layout_is_given_whole(desk):
    files = {
        "projectbrief.md": "# Brief\nalpha\n\n1. bravo\n   charlie",
        "techContext.md": "delta\n=====\n\n| echo | foxtrot |\n\n```sh\n# golf\n\nhotel\n```",
        "progress.md": "## 2025-03-04\n[2025-03-04 10:00] - india\n2025/03/05 - juliet\n### kilo\n### lima\nmike",
        "re/requirements.md": "## november\n### oscar\n+ papa",
        "notes.txt": "quebec " * 500 + "romeo",
    }
    for name, text in files.items():
        desk.put(name, text)
    desk.put("diagram.png", b"\x89PNG\0\0")
    prompt = desk.prompt()
    assert all(word in prompt for word in re.findall("[a-z]{4,}", " ".join(files.values())))
    assert "## memory-bank/re/requirements.md: november > oscar\n+ papa" in prompt and "# golf\n\nhotel" in prompt
    assert "left out" not in prompt and not desk.warnings


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("修复发票的问题", "银行家"),
        ("請求書を直す", "丸め"),
        ("СЧЕТА", "округляются"),
        ("cafe", "Café"),
        ("चालान", "गोल"),
        ('"parse_date(" AND NOT -x* ^body: NEAR/', "ISO"),
        ("\ud800 \0 ＩＳＯ", "parse_date"),
    ],
)
def test_queries_in_any_language_and_punctuation(desk, query, expected):
    facts = [
        "发票金额使用银行家舍入",
        "請求書は丸めます",
        "Счета округляются",
        "Café",
        "चालान गोल",
        "parse_date takes ISO",
    ]
    desk.put("decisionLog.md", "\n".join([*(f"- {fact}" for fact in facts), *(f"- filler {n}" for n in range(200))]))
    assert expected in desk.bank.search(query, limit=1)
    assert expected in desk.prompt(query, 700) and expected not in desk.prompt("", 700)


@pytest.mark.parametrize("query", ["", '"', "?!*", "zebra"])
def test_a_search_that_finds_nothing_says_so(desk, query):
    desk.put("progress.md", "words")
    assert desk.bank.search(query).startswith("Nothing")


def test_links_and_ignored_files_stay_out(desk, tmp_path):
    desk.put("open.md", "public")
    desk.put("private/plan.md", "secret one")
    assert "secret" in desk.prompt()
    (desk.root / ".rooignore").write_text("private/\n")
    (tmp_path / "outside.md").write_text("secret two")
    (desk.root / ".env").write_text("secret three")
    (desk.root / "notes.md").write_text("linked")
    links = {"progress.md": "../../outside.md", "env.md": "../.env", "up": "../..", "plan.md": "private/plan.md"}
    for name, target in {**links, "fine.md": "../notes.md", "loop.md": "loop.md"}.items():
        (desk.root / "memory-bank" / name).symlink_to(target)
    desk.bank.record([note("done", "x")])
    seen = desk.prompt() + desk.bank.search("secret")
    assert "public" in seen and "linked" in seen and "secret" not in seen
    assert (tmp_path / "outside.md").read_text() == "secret two"
    assert {warning.split()[0] for warning in desk.warnings} == {
        f"memory-bank/{n}.md" for n in ("progress", "env", "loop")
    }


def test_a_file_that_is_not_text_is_named(desk):
    desk.put("progress.md", bytes(range(256)))
    desk.put("good.md", "fine\0")
    assert desk.prompt() == "## memory-bank/good.md\nfine" and "memory-bank/progress.md" in desk.warnings[0]


@pytest.mark.parametrize("damage", ["missing", "garbage", "cut short", "blocked"])
def test_the_index_is_disposable(desk, damage):
    desk.put("decisionLog.md", "\n".join(log(300)))
    before, cache = desk.prompt("widget 7", 2000), desk.root / ".rooroo/cache"
    file = cache / index.FILE_NAME
    if damage in ("missing", "blocked"):
        shutil.rmtree(cache)
    else:
        file.write_bytes(b"garbage" * 999 if damage == "garbage" else file.read_bytes()[:30_000])
    if damage == "blocked":
        cache.touch()
    assert desk.prompt("widget 7", 2000) == before and not desk.warnings
    assert file.is_file() == (damage != "blocked")


def test_an_edit_is_seen_and_only_its_part_is_indexed_again(desk, monkeypatch):
    lines = log(3000)
    desk.put("decisionLog.md", "## Rules\n" + "\n".join(lines))
    gone = desk.put("gone.md", "ocelot")
    assert "ocelot" in desk.prompt()
    cut, read = index.passages, []
    monkeypatch.setattr(index, "passages", lambda *given: read.append(len(given[1])) or cut(*given))
    lines[1500] = "* A zebra"
    path = desk.put("decisionLog.md", "## Rules\n* On top\n" + "\n".join(lines))
    gone.unlink()
    assert desk.bank.search("zebra ocelot 1500") == "## memory-bank/decisionLog.md: Rules\n* A zebra"
    assert sum(read) < path.stat().st_size / 4
    updated = desk.prompt("zebra")
    shutil.rmtree(desk.root / ".rooroo")
    assert desk.prompt("zebra") == updated
