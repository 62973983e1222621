"""The part of a pass that saves an object and its cascade before the object is deleted.

`saving` writes one backup, `contents` reads the objects that go into it, and `pruning` removes old backups.
"""
