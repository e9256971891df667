import re

import pytest

from experts.roles import catalog as catalog_module
from experts.roles.catalog import Catalog


@pytest.mark.parametrize(
    ("slug", "allowed", "refused"),
    [
        ("rooroo-documenter", "README docs/a.txt a/b.md", "docs/conf.py requirements.txt a.md.py"),
        ("rooroo-analyzer", "", "a.md"),
        ("rooroo-archivist", "memory-bank/progress.md", "src/memory-bank/a.md"),
        ("flow-architect", "design.md", "app.py"),
        ("flow-test", "tests/a.py a_test.go a/b.spec.ts ATest.java test_a.py", "latest.py contest/a.py attest_a.py"),
        ("re", "memory-bank/re/constraints.md", "memory-bank/po/systemPatterns.md app.py"),
    ],
)
def test_limited_roles_match_only_their_files(root, slug, allowed, refused):
    patterns = Catalog(root).role(slug).writes
    matched = [path for path in f"{allowed} {refused}".split() if any(re.search(each, path) for each in patterns)]
    assert matched == allowed.split()


def test_every_team_can_do_what_its_files_promise(root):
    catalog = Catalog(root)
    names = {catalog.team_of(role.slug).name for role in catalog.roles}
    assert names == {"rooroo", "flow", "requirements", "adaptive"}
    for team in map(catalog.team, names):
        assert "submit_plan" in catalog.role(team.planner).finishes
        assert catalog.role(team.triage).finishes == ("triage",)
        for role in catalog.members(team):
            assert role.description and "report" in role.finishes and not role.updates_memory
            assert set(role.triggers) <= set(team.roles) - {role.slug}
            assert catalog.team_of(role.slug) is team
    assert catalog.warnings == []


def test_prompts_stay_short(root):
    words = {role.slug: len(role.prompt.split()) for role in Catalog(root).roles}
    # These two do not get the rules of conduct, and say all that themselves.
    assert words.pop("rooroo-examiner") < 270
    assert words.pop("rooroo-judge") < 180
    assert words["rooroo-developer"] < 130
    assert max(words.values()) < 170


def test_a_run_reads_only_the_roles_that_it_uses(root):
    catalog_module._built_in.cache_clear()
    catalog = Catalog(root)
    catalog.role("rooroo-developer", catalog.team("rooroo"))
    catalog.role("developer")
    catalog.role("code", catalog.team("flow"))
    assert catalog.warnings == [] and catalog_module._built_in.cache_info().misses == 2
