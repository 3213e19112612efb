"""Other implementations of the benchmarked methods. Each returns a score and the steps per run."""
