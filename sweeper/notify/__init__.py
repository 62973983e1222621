"""Notices: who is told about a warning, a deletion or a failure, in which format, and the delivery itself."""
