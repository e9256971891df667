"""Tools that come from the project's MCP servers."""
