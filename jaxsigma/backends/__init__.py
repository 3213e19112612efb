"""Backends run a traced loop for a block of jobs: `xla` defines the result, and `llvm` is fast."""
