"""Which files a task may read and write."""
