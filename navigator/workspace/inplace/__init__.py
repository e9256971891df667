"""Tasks that edit the user's own folder."""
