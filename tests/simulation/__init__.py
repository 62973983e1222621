"""The real planner, executor and gate on an in-memory cluster and clock, to explore orderings by the thousand.

`python -m tests.simulation --seeds 10000` runs more seeds than the suite does.
"""
