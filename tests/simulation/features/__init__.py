"""Each feature adds a few objects to a scene, and says what must become of them."""

from tests.simulation.features import cascades, edits, followers, guards, rules, teardowns

LATE_CHANGES = [*guards.LATE_CHANGES, *cascades.LATE_CHANGES, *followers.LATE_CHANGES, *rules.LATE_CHANGES]
"""The features in which only a fresh read can spare an object."""
FEATURES = [
    *LATE_CHANGES,
    *(feature for part in (guards, cascades, followers, rules, teardowns, edits) for feature in part.FEATURES),
]
