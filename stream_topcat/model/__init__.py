"""The model: count tables and a small network, learned from labels. It has no I/O and reads no clock."""
