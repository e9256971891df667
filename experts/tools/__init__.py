"""What an expert can do to a project, behind one permission gate."""
