"""The language server: commands, code actions and document sync, and an LSP client as an Editor."""
