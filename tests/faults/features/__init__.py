"""Each feature adds a few objects to a scenario, in variants that the seed picks."""

from tests.faults.features import deadlines, edits, guards, references, releases, teardowns

FEATURES = [
    *deadlines.FEATURES,
    *guards.FEATURES,
    *references.FEATURES,
    *edits.FEATURES,
    *teardowns.FEATURES,
    *releases.FEATURES,
]
