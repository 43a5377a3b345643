"""Clients of the cluster: reading, writing and asking about topics."""
