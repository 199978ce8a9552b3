"""The loop, and the running task. It knows no editor and no particular tool."""
