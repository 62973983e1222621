"""Generated clusters swept on a real control plane, through a faulty network: `python -m tests.faults --seeds 50`."""
