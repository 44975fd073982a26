"""Models that simulate a system in time."""
