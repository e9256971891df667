"""Decides what runs, and owns all state."""
