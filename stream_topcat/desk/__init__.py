"""The editors' web app. It reads and writes the topics, and nothing else of the replicas."""
