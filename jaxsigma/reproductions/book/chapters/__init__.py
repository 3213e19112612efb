"""Each module defines the `FIGURES` and the `PUBLISHED_VALUES` of a part of the book."""
