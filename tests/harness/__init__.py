"""A throwaway real control plane and the tools around it, for the tests, the demo and the benchmarks."""
