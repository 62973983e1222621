"""The real commands on an in-memory cluster and clock, to explore faults and orderings by the thousand.

It runs the cases of tests/generated, and scripted scenes in which the fate of every object is stated.
`python -m tests.simulation --seeds 10000` runs more seeds than the suite does.
"""
