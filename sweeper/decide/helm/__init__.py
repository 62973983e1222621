"""Helm releases: their history, and whether to uninstall them.

What an uninstall deletes is in `cascade.uninstall`, and what has become of its delete hooks in `guards.hooks`.
"""
