"""Objects that point at other objects."""
