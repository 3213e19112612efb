"""Tables and statistics of stored results."""
