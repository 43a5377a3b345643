"""The whole system on one machine: a broker, replicas and the demo."""
