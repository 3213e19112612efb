"""jaxsigma beside its peers, on the same work and cores. Run with `python -m benchmarks`."""
