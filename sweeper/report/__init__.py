"""Renderers. They only read a report."""
