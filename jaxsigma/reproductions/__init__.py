"""Published experiments, repeated and compared with their sources."""
