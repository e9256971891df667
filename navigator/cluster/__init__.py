"""Runs experts and checks on other machines. Temporal assigns the jobs, and git refs carry their data."""
