"""The choices of a restore that need no cluster: what is created, in which order, and with which body."""
