"""The base of every part that users configure: its settings, their validation, and sweep axes."""
