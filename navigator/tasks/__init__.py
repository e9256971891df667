"""Rules about tasks that need no running engine."""
