"""Where a task's edits go, and how they are landed or undone."""
