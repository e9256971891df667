"""Roles and teams: data files and their loaders."""
