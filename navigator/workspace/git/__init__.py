"""Runs git: objects, hooks and moving the branch."""
