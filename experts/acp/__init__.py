"""Another program as the expert, over the Agent Client Protocol."""
