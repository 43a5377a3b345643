"""Which card an editor gets next, and who holds which."""
