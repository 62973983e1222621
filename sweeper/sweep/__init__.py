"""The pass: read a snapshot, make a plan, and carry it out through one gate."""
