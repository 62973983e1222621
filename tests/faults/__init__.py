"""Random clusters swept through a faulty network. `python -m tests.faults --seeds 200` runs many by hand."""
