import os
import re

from experts.roles.role import Role
from experts.rules.files import Reader
from experts.rules.prompt import rules_for

CODE = Role(slug="flow-code", name="Code", prompt="Code.", rules_as=("code",), groups=("read",))


def test_rules_come_in_order_and_newer_places_hide_older_ones(root, put):
    used = [".roo/rules-flow-code/z/A.md", ".roo/rules-flow-code/b.md", ".clinerules-code", "AGENTS.md", ".roorules"]
    used += [".rooroo/rules/x.md"]
    unused = [".roorules-flow-code", ".clinerules", ".roo/rules-ask/a.md", ".roo/rules/a.bak", ".rooroo/rules/x.md~"]
    for name in used + unused:
        put(name, f"<{name}>")
    assert re.findall("<(.*)>", rules_for(root, CODE).text) == used


def test_claude_md_adds_to_agents_md(root, put):
    put("AGENTS.md", "Use spaces.")
    put("CLAUDE.md", "@AGENTS.md\nBe brief.")
    assert re.findall("from (.*)", rules_for(root, CODE).text) == ["AGENTS.md", "CLAUDE.md"]


def test_imports_are_followed_inside_the_workspace(root, put):
    put(".rooignore", "private/")
    for name in ("../out.md", "private/a.md", ".env", "secrets.yaml", "code.md", "fenced.md"):
        put(name, "SECRET")
    put("docs/my style.md", "@deep.md, and back to @../CLAUDE.md")
    put("docs/deep.md", "Ask me@code.md about @types/node.")
    refused = "@../out.md @private/a.md @.env @secrets.yaml @~/mine.md @gone.md"
    put("CLAUDE.md", f"See @./docs/my\\ style.md.\n{refused}\n`see @code.md`\n```\n@fenced.md\n```")
    text, warnings = rules_for(root, CODE)
    assert re.findall("from (.*)", text) == ["CLAUDE.md", "docs/my style.md", "docs/deep.md"] and "SECRET" not in text
    assert [re.search(r"imports (\S+),", warning)[1] for warning in warnings] == refused.replace("@", "").split()


def test_claude_rules_for_some_paths_are_not_in_the_prompt(root, put):
    put(".claude/rules/deep/all.md", "Everywhere.")
    put(".claude/rules/some.md", "---\npaths: **/*.py\n---\nOnly Python.")
    assert rules_for(root, CODE).text == "# Rules from .claude/rules/deep/all.md\nEverywhere."


def test_skills_are_listed_and_not_opened(root, put):
    put(".agents/skills/a/SKILL.md", "---\nname: ship\ndescription: Use when: it's time\n---\nSteps.")
    put(".agents/skills/b/SKILL.md", "---\ndescription: >\n  Two\n  lines\n---\nSteps.")
    put(".claude/skills/c/SKILL.md", "---\nname: deploy\ndisable-model-invocation: true\n---\nSteps.")
    (root / ".claude/skills/a").symlink_to(root / ".agents/skills/a")
    assert rules_for(root, CODE).text.splitlines()[2:] == [
        "- ship (.claude/skills/a/SKILL.md): Use when: it's time",
        "- b (.agents/skills/b/SKILL.md): Two lines",
    ]


def test_an_empty_place_does_not_hide_the_next(root, put):
    put("AGENTS.md", " \n")
    put("CLAUDE.md", "Use tabs.")
    put(".roo/rules/empty.md", "")
    put(".roorules", "Be brief.")
    assert rules_for(root, CODE).text == "# Rules from CLAUDE.md\nUse tabs.\n\n# Rules from .roorules\nBe brief."


def test_no_rules_add_nothing(root):
    assert rules_for(root, CODE).text == ""


def test_links_reach_neither_secrets_nor_the_outside(root, put):
    folder = put(".roo/rules/own.md", "Own.".encode("utf-16")).parent
    (folder / "shared.md").symlink_to(put("docs/style.md", "Shared."))
    (folder / "a.md").symlink_to(put(".env.local", "SECRET"))
    (folder / "b.md").symlink_to(put(".git/config", "SECRET"))
    (folder / "outside").symlink_to(put("../outside/c.md", "SECRET").parent)
    (root / "AGENTS.md").symlink_to(root / "../outside/c.md")
    (folder / "again").symlink_to(folder)
    (folder / "loop.md").symlink_to(folder / "loop.md")
    os.mkfifo(folder / "pipe.md")
    assert [line for line in rules_for(root, CODE).text.split("\n") if line[:1] not in "#"] == ["Own.", "Shared."]


def test_hidden_files_are_no_rules_by_their_name_or_through_a_link(root, put):
    put(".rooignore", "private/\nCLAUDE.local.md\n.claude/skills/\n.roo/")
    put("CLAUDE.local.md", "SECRET")
    put(".claude/skills/a/SKILL.md", "---\ndescription: SECRET\n---\n")
    (root / "AGENTS.md").symlink_to(put("prod.env", "SECRET"))
    put(".roo/rules/own.md", "Own.").with_name("a.md").symlink_to(put("private/a.md", "SECRET"))
    text, warnings = rules_for(root, CODE)
    assert text == "# Rules from .roo/rules/own.md\nOwn." and len(warnings) == 4


def test_the_users_rooignore_holds_for_imports_in_a_copy(root, put):
    put(".rooignore", "private/")
    put("../copy/private/a.md", "SECRET")
    reader = Reader(put("../copy/AGENTS.md", "@private/a.md").parent.resolve(), root)
    assert [file.name for file in reader.with_imports(*reader.first_of(("AGENTS.md",)))] == ["AGENTS.md"]


def test_the_room_follows_the_window_and_what_is_cut_is_named(root, put):
    put("AGENTS.md", "é" * 40_000)
    put(".roorules", "Last.")
    assert not rules_for(root, CODE, window=200_000).warnings
    for window, room in ((None, 32_000), (8000, 4000)):
        text, warnings = rules_for(root, CODE, window)
        assert room - 200 < len(text.encode()) < room + 200 and "Last." in text and text.endswith("AGENTS.md.)")
        assert "AGENTS.md" in warnings[0]


def test_copies_and_binaries_are_left_out(root, put):
    put("AGENTS.md", "Be brief.\n")
    put(".clinerules", "Be brief.\r\n")
    put(".rooroo/rules/logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert rules_for(root, CODE) == ("# Rules from AGENTS.md\nBe brief.", [])


def test_rules_in_mixed_encodings_are_not_dropped_silently(root, put):
    put("AGENTS.md", b"Be brief.\n" + "Use tabs.\r\n".encode("utf-16-le"))
    [warning] = rules_for(root, CODE).warnings
    assert "AGENTS.md" in warning and "UTF-8" in warning
