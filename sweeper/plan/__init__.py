"""Reads the cluster as far as the decisions need it, and turns their verdicts into a plan."""
