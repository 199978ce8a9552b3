"""Which files a project has, and which of their lines match."""
