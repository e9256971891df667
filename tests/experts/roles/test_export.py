import pytest
import yaml

from experts.errors import UserError
from experts.roles.catalog import Catalog
from experts.roles.export import export


def exported(root, team="flow", force=False):
    catalog = Catalog(root)
    return export(catalog, catalog.team(team), root, force)


@pytest.mark.parametrize("team", ["rooroo", "flow", "requirements", "adaptive"])
def test_an_export_reads_back_to_the_same_roles(root, put, team):
    originals = Catalog(root).members(Catalog(root).team(team))
    modes = yaml.safe_load(exported(root, team)[0].read_text())["customModes"]
    # Under new slugs, so that nothing can come from the built-in roles.
    put(".roomodes", yaml.safe_dump([*modes, *({**mode, "slug": f"my-{mode['slug']}"} for mode in modes)]))
    catalog = Catalog(root)
    for role in originals:
        assert catalog.role(role.slug) == role
        assert catalog.role(f"my-{role.slug}") == role.model_copy(update={"slug": f"my-{role.slug}"})
    assert catalog.warnings == []


def test_a_regex_edited_after_export_is_the_one_enforced(root, put):
    put(".roomodes", exported(root)[0].read_text().replace(r"fileRegex: \.md$|", r"fileRegex: \.rst$|"))
    (pattern,) = Catalog(root).role("flow-architect").writes
    assert pattern.startswith(r"\.rst$")


def test_windsurf_gets_a_rule_for_each_role_and_an_index(root):
    *rules, index = exported(root, "adaptive")[1:]
    heads = [yaml.safe_load(rule.read_text().split("---")[1]) for rule in rules]
    assert len(heads) == 4 and all(head["trigger"] == "model_decision" and head["description"] for head in heads)
    assert index.read_text().startswith("---\ntrigger: always_on\n---\n")
    assert all(rule.name in index.read_text() for rule in rules)


def test_its_own_files_are_replaced_even_after_git_changed_their_line_endings(root):
    for path in exported(root):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "adaptive-code" in exported(root, "adaptive")[0].read_text()


@pytest.mark.parametrize("edit", [lambda _: "Mine.", lambda text: text + "Mine.", lambda text: "Mine." + text])
def test_a_persons_file_stops_the_whole_export_unless_forced(root, edit):
    modes, *_, index = exported(root)
    modes.unlink()
    index.write_text(edit(index.read_text()))
    with pytest.raises(UserError, match=r"_index\.md.*--force"):
        exported(root)
    assert "Mine." in index.read_text() and not modes.exists()
    exported(root, force=True)
    assert "Mine." not in index.read_text()


def test_nothing_is_written_through_a_link_out_of_the_workspace(root, tmp_path):
    (root / ".windsurf").symlink_to(tmp_path)
    with pytest.raises(UserError, match="out of the workspace"):
        exported(root, force=True)
    assert list(tmp_path.iterdir()) == [root]
