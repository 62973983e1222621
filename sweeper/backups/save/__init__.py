"""Saves an object and its cascade before the object is deleted, and removes old backups."""
