"""Everything that touches Kafka: the wire format, the topics and the replica."""
