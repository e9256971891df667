"""Tasks that edit a git worktree of their own."""
