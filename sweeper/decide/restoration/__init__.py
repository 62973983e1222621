"""What to restore from backups, in which order, and as what."""
