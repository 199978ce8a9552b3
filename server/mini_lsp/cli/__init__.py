"""The `mini-lsp` command, and the terminal as an Editor."""
