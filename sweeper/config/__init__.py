"""The config file: what is swept."""
