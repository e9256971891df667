"""What the `init`, `doctor` and `clean` commands do."""
