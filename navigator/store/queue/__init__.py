"""Reads and writes queue files."""
