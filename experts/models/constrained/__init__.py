"""Tool calls for models that have none: a plain chat, with one action a turn held to a JSON schema."""
