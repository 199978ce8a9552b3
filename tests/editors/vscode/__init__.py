"""Real VS Code for the tests: code-server on loopback, with the packaged extension, in a headless Chromium."""
