"""Keeps the secrets in git history from the model."""
