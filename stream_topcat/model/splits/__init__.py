"""Categories whose meaning has changed since their labels were counted."""
