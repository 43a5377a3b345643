"""Faults thrown at live replicas, and a checker that knows only the topics and the published schemas."""
