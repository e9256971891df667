"""Runs tasks: schedules them and drives each through the state machine."""
