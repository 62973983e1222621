"""Turns a report into each output format. Nothing here decides anything or does any I/O."""
