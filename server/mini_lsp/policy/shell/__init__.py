"""What a shell command would run."""
