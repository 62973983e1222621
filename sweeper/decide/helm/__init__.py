"""Helm releases: their revisions and records, their delete hooks, and what an uninstall leaves behind."""
