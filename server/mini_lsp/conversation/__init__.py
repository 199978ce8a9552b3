"""A conversation: its history, and the folder that keeps it."""
