"""Experts and checks on other machines. Temporal says who runs an errand; a git ref carries it there and back."""
