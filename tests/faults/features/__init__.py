"""Each feature adds a few objects to a scenario, in variants that the seed picks."""

from tests.faults.features import cascades, deadlines, edits, guards, policies, references, releases, teardowns

FEATURES = [
    *deadlines.FEATURES,
    *guards.FEATURES,
    *references.FEATURES,
    *cascades.FEATURES,
    *policies.FEATURES,
    *edits.FEATURES,
    *teardowns.FEATURES,
    *releases.FEATURES,
]
