"""TRANSITIONAL: import `use_of` from `sweeper.decide.usage`."""

from sweeper.decide.usage.evidence import use_of

__all__ = ["use_of"]
