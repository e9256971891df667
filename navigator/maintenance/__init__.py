"""The commands that look after a workspace: init, doctor and clean."""
