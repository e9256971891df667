"""Runs commands, confined where the machine allows it."""
