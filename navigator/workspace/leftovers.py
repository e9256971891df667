"""Deals with what a killed run left, for the commands that work with no run: `undo`, `apply` and `clean`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from experts.errors import UserError
from experts.sandbox import scratch
from experts.sandbox.copies import remove
from navigator.workspace.folder import in_place, to_folder
from navigator.workspace.folder.copies import pool_of
from navigator.workspace.folder.store import Store, has_unlanded_work
from navigator.workspace.git import landing
from navigator.workspace.git.repo import Repo
from navigator.workspace.worktree.pool import Pool

_BRIEFLY = 1.0  # seconds to wait for the git command of a run that was just killed


def save_work(root: Path) -> list[str]:
    """Save the unlanded work of a killed run, and remove its copies. Does nothing beside a live run. Blocks."""
    repo, done = Repo.find(root), []
    if repo:
        with _taken(Pool.of_worktrees(repo)) as pool:
            if pool:
                landing.finish(repo)
                done += pool.empty()
    store = Store(root, repo)
    if store.home.exists() or (root / ".rooroo/inplace").exists() or to_folder.is_writing(root):
        store.create()
        with _taken(pool_of(store)) as pool:
            if pool:
                done += pool.empty(keep_one=True)
                to_folder.settle(store.repo.root)
                in_place.recover(store)
    return done


def remove_all(root: Path) -> list[str]:
    """Also remove the copy that is kept between runs. Says what it did. Blocks."""
    done, repo = save_work(root), Repo.find(root)
    scratch.sweep()
    store = Store(root, repo)
    for pool in _pools(store):
        with _taken(pool) as taken:
            if not taken:
                raise UserError(f"A run is using the copies of {root}. Clean up when it has ended.")
            done += pool.empty()
    if not has_unlanded_work(root):
        remove(store.home)
    return done


def copies(root: Path) -> list[Path]:
    pools = _pools(Store(root, Repo.find(root)))
    return [home / home.name for pool in pools for home in sorted(pool.folder.glob("rooroo-*"))]


def hold_work(root: Path) -> bool:
    return any((copy.parent / "claim.json").exists() for copy in copies(root))


def _pools(store: Store) -> list[Pool]:
    pools = [Pool.of_worktrees(store.origin)] if store.origin else []
    return [*pools, pool_of(store)] if store.home.exists() else pools


@contextmanager
def _taken(pool: Pool) -> Iterator[Pool | None]:
    try:
        yield pool if pool.take(_BRIEFLY) else None
    finally:
        pool.release()
