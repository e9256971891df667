"""What `rooroo report` gathers, and the templates that show it."""
