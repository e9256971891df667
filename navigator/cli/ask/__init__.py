"""Reads the user's answers at the terminal."""
