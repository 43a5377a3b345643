"""Every label ever given: its text, and whether it still stands."""
