"""Everything under .rooroo/: the queue, task folders and the activity log."""
