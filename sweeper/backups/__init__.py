"""Backups: saving objects before they are deleted, the history that the files tell, and restoring from them."""
