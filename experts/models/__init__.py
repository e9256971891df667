"""The Model protocol, its transports, retries, prices and budget."""
