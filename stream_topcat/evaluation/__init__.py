"""Measuring categorisers on labelled files, with no Kafka."""
