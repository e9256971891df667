"""What an expert can do to a project, behind one path guard."""
