import json

import pytest

from experts.errors import UserError
from experts.roles.catalog import Catalog
from experts.roles.intent import role_for

MODES = """\
customModes:
  - slug: translator
    name: 🌍 Übersetzer
    roleDefinition: You translate.
    customInstructions: Be formal.
    whenToUse: For translations.
    source: project
    groups:
      - read
      - browser
      - - edit
        - fileRegex: \\.po$
          description: Catalogues
"""
MODE = {
    "slug": "translator",
    "name": "🌍 Übersetzer",
    "roleDefinition": "You translate.",
    "customInstructions": "Be formal.",
    "description": "For translations.",
    "groups": ["read", "modes", ["edit", {"fileRegex": r"\.po$"}]],
}


@pytest.mark.parametrize(
    ("name", "team", "slug"),
    [
        (" Rooroo-Developer ", None, "rooroo-developer"),
        ("developer", "flow", "rooroo-developer"),
        ("Developer", "requirements", "dev"),
        ("💡 Rooroo Idea Sparker", None, "rooroo-idea-sparker"),
        ("requirements engineer", None, "re"),
        ("RE", "flow", "re"),
        ("code", "flow", "flow-code"),
        ("code", "adaptive", "adaptive-code"),
        ("debug", None, "flow-debug"),
    ],
)
def test_roles_answer_to_the_names_that_people_use(root, name, team, slug):
    catalog = Catalog(root)
    assert catalog.role(name, team and catalog.team(team)).slug == slug


@pytest.mark.parametrize(
    ("name", "message"),
    [("rooroo-develper", "'rooroo-develper'. Did you mean rooroo-developer"), ("code", "could be"), ("", "roles list")],
)
def test_an_unknown_or_unclear_role_is_named(root, name, message):
    with pytest.raises(UserError, match=message):
        Catalog(root).role(name)


@pytest.mark.parametrize(
    "content",
    [
        MODES,
        MODES.replace("\n", "\r\n").encode("utf-8-sig"),
        MODES.encode("utf-16"),
        json.dumps({"customModes": [MODE]}, indent="\t"),
        json.dumps([MODE]),
        "// our modes\n" + json.dumps({"customModes": [MODE]})[:-1] + ",}",
    ],
    ids=["yaml", "windows", "utf-16", "json", "bare list", "comments"],
)
def test_a_mode_reads_the_same_however_it_was_saved(root, put, content):
    put(".roomodes", content)
    catalog = Catalog(root)
    role = catalog.role("übersetzer")
    assert (role.slug, role.groups, role.writes) == ("translator", ("read", "edit"), (r"\.po$",))
    assert (role.prompt, role.description) == ("You translate.\n\nBe formal.", "For translations.")
    assert role in catalog.members(catalog.team("flow"))
    assert catalog.source("translator") == ".roomodes" and catalog.warnings == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"roleDefinition": None}, "`roleDefinition` is missing"),
        ({"groups": ["reed"]}, "Did you mean read"),
        ({"groups": [["edit", {"fileRegex": "*.po"}]]}, "not a regex"),
        ({"groups": [["edit", {"fileregex": "po"}]]}, "Use fileRegex"),
        ({"groups": [{"edit": {"fileRegex": "po"}}]}, "write a group as"),
        ({"groups": [["edit", {"fileRegex": "po"}], "edit"]}, "listed twice"),
        ({"rooroo": {"owns": [".git/hooks"]}}, "can own only"),
    ],
)
def test_a_broken_mode_is_named_and_the_others_load(root, put, change, message):
    put(".roomodes", json.dumps({"customModes": [{**MODE, "slug": "bad", **change}, MODE]}))
    catalog = Catalog(root)
    (warning,) = catalog.warnings
    assert "'bad'" in warning and message in warning
    assert catalog.role("translator") in catalog.roles
    with pytest.raises(UserError, match=message):
        catalog.role("bad")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("customModes:\n  - slug: a\n name: b\n", "line 3"),
        ('{"customModes": [\n{"slug" "a"}]}', "line 2"),
        ("customModes:\n\t- slug: a\n", "each tab"),
        ("customModes:\n  - slug:\xa0a\n    name: b\n", "no-break space"),
        ("modes: []", "customModes"),
        ("customModes: [7]", "mode 1"),
        ("customModes: []\ncustomModes: []", "set twice"),
        ("[" * 200_000, "nest"),
        ('{"a":' * 200_000, "nested"),
        (b"\x00\x01\x02", ".roomodes"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unreadable_modes_file_is_one_warning(root, put, content, message):
    put(".roomodes", content)
    catalog = Catalog(root)
    (warning,) = catalog.warnings
    assert message in warning and "\n" not in warning
    assert catalog.role("developer").edits_freely
    with pytest.raises(UserError, match=r"Unknown role 'translator'.*\.roomodes"):
        Catalog(root).role("translator")


def test_an_editors_version_of_a_team_keeps_the_workflow(root, put):
    slugs = ("rooroo-navigator", "rooroo-planner", "flow-code")
    put(".roomodes", json.dumps([{**MODE, "slug": slug} for slug in slugs]))
    put(".roo/system-prompt-code", "Use apply_diff.")
    put(".roo/system-prompt-ask", "Use apply_diff.")
    catalog = Catalog(root)
    assert catalog.role("navigator").finishes == ("triage",) and catalog.source("rooroo-planner") == "built-in"
    code = catalog.role("flow-code")
    assert "translate" in code.prompt and code.rules_as == ("code",) and code.writes == (r"\.po$",)
    kept, ignored = catalog.warnings
    assert "rooroo-navigator and rooroo-planner" in kept and "system-prompt" in ignored


def test_a_role_file_changes_only_what_it_sets(root, put):
    put(".roomodes", MODES)
    put(".rooroo/roles/translator.md", "---\ngroups: read\n---\n")
    put(".rooroo/roles/rooroo-planner.md", "---\n---\nPlan in Welsh.\n\n---\nAlways.")
    put(".rooroo/roles/README.md", "Our roles.")
    catalog = Catalog(root)
    assert catalog.role("translator").groups == ("read",) and "translate" in catalog.role("translator").prompt
    assert catalog.role("planner").prompt == "Plan in Welsh.\n\n---\nAlways."
    assert "submit_plan" in catalog.role("planner").finishes and catalog.warnings == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("write: [x]", "Did you mean writes"),
        ("groups: [read, shell]", "not 'shell'"),
        ("owns: [memory-bank/]", "can own only"),
        ("owns: [memory-bank/a/../../.git]", "can own only"),
        ("owns: [memory-bank/progress.md]", "can own only"),
        ("must_write: [/etc/passwd]", "paths in the workspace"),
        ("rules_as: [../../x]", "cannot be a slug"),
        ("updates_memory: true", "only the memory bank"),
        ("slug: other", "file's name"),
        ("name: a\ndescription: b: c", "line 3"),
    ],
)
def test_a_broken_role_never_falls_back_to_the_freer_built_in(root, put, settings, message):
    put(".rooroo/roles/rooroo-developer.md", f"---\n{settings}\n---\nWork.")
    with pytest.raises(UserError, match=f"roles/rooroo-developer.md.*{message}"):
        Catalog(root).role("developer")


def test_a_role_linked_from_outside_is_refused(root, put):
    outside = put("../private.md", "---\n---\nPrivate.")
    (root / ".rooroo/roles").mkdir(parents=True)
    (root / ".rooroo/roles/spy.md").symlink_to(outside)
    with pytest.raises(UserError, match="out of the workspace"):
        Catalog(root).role("spy")


def test_a_fifth_team_needs_only_data_files(root, put):
    put(".roomodes", MODES)
    put(".rooroo/roles/press-writer.md", "---\ngroups: [read, edit]\nowns: memory-bank/press\n---\nWrite.")
    put(".rooroo/roles/editor.md", "---\n---\nEdit.")
    put(
        ".rooroo/teams/Press.yml",
        "roles: [writer, Editor]\nroutes:\n  editor: [404, no]\nescalation: [writer, analyzer]\n"
        "pipelines:\n  goal:\n    - writer\n    - {role: editor, approval: yes}\n",
    )
    catalog = Catalog(root)
    team = catalog.team("press")
    assert (team.default, team.escalation) == ("press-writer", ("press-writer", "rooroo-analyzer"))
    assert [(s.role, s.approval) for s in team.pipelines["goal"]] == [("press-writer", False), ("editor", True)]
    assert role_for("Reword the 404 page", team.routes) == "editor"
    assert catalog.role("writer", team).owns == ("memory-bank/press/",)
    assert catalog.team_of("editor") is team and catalog.team_of("translator") is None
    assert [role.slug for role in catalog.members(team)] == ["press-writer", "editor", "translator"]
    assert "editor" not in [role.slug for role in catalog.members(catalog.team("rooroo"))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("roles: [developr]", "Unknown role 'developr'"),
        ("roles: []", "at least one role"),
        ("role: [dev]", "Did you mean roles"),
        ("roles: [dev]\nplanner: dev", "submit_plan"),
        ("roles: [dev]\npipelines: {goals: [dev]}", "Did you mean goal"),
        ("roles: [dev]\npipelines: {goal: [{role: dev, aproval: true}]}", "stage 1.*Did you mean approval"),
        ("roles: [dev]\npipelines: {goal: ['{role}']}", "Unknown role"),
        ("", "key: value"),
    ],
)
def test_a_broken_team_is_named_and_the_others_load(root, put, content, message):
    put(".rooroo/teams/mine.yaml", content)
    catalog = Catalog(root)
    with pytest.raises(UserError, match=f"teams/mine.yaml.*{message}"):
        catalog.team("mine")
    assert len({catalog.team_of(role.slug).name for role in catalog.roles}) == 4 and len(catalog.warnings) == 1


def test_a_replaced_default_team_keeps_the_pipelines_that_others_fall_back_on(root, put):
    put(".rooroo/teams/rooroo.yaml", "roles: dev")
    team = Catalog(root).team("rooroo")
    assert team.roles == ("dev",) and set(team.pipelines) == {"memory", "analyze"}


@pytest.mark.parametrize("newline", ["\r", "\r\n", "\r\r\n"])
def test_a_role_file_keeps_its_paragraphs_and_gets_a_one_line_name(root, put, newline):
    put(".rooroo/roles/w.md", '---\nname: "\\e[32mCafé\\nwriter"\n---\nOne.\n\nTwo.'.replace("\n", newline))
    role = Catalog(root).role("cafe\u0301 writer")
    assert (role.name, role.prompt) == ("Café writer", "One.\n\nTwo.")


def test_an_unknown_team_gets_a_suggestion(root):
    with pytest.raises(UserError, match="Did you mean adaptive"):
        Catalog(root).team("adaptiv")
