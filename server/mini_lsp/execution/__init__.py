"""Running commands: processes, background jobs and the sandbox."""
