"""Backups: saving before a delete, the history that they tell, and restoring them."""
