"""Settings, project trust, and where rooroo keeps its files."""
