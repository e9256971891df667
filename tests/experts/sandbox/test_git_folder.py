import subprocess

from experts.sandbox import git_folder

LISTING = ("for-each-ref", "--format=%(refname) %(objectname) %(*objectname) %(symref)")


def git(folder, *arguments):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.invalid")
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def test_a_private_git_folder_has_the_same_refs_in_few_files(tmp_path):
    real, copy = tmp_path / "real", tmp_path / "copy"
    git(tmp_path, "init", "-qb", "main", real.name)
    git(real, "commit", "--allow-empty", "-m", "First")
    git(real, "branch", "moved")
    git(real, "tag", "-am", "Packed", "v1")
    git(real, "pack-refs", "--all")
    git(real, "commit", "--allow-empty", "-m", "Second")
    for name in ("moved", "a/naïve", "z"):
        git(real, "branch", "--force", name)
    git(real, "tag", "-am", "Loose", "v2")
    git(real, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/heads/z")
    (real / ".git/refs/heads/z.lock").write_text("0" * 40)
    (real / ".git/refs/.DS_Store").write_text("")

    git_folder.create(git_folder.find(real), copy / ".git")

    assert git(copy, *LISTING) == git(real, *LISTING)
    assert git(copy, "describe") == "v2\n"
    assert git(copy, "rev-parse", "v1^{}") == git(real, "rev-parse", "main^")
    files = {file.relative_to(copy).as_posix() for file in (copy / ".git/refs").rglob("*") if file.is_file()}
    assert files == {".git/refs/heads/main", ".git/refs/remotes/origin/HEAD"}
