"""Does one task in one folder. Knows nothing of queues, phases or terminals."""
