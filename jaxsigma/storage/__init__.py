"""The files of a results directory, and their formats."""
