"""The server's Prometheus metrics. They have a registry of their own, apart from a replica's."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

disable_created_metrics()

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

REQUESTS = Counter("topcat_serve_requests_total", "Requests ended.", ["route", "code"], registry=REGISTRY)
SECONDS = Histogram(
    "topcat_serve_request_seconds",
    "Time from a request's headers to its answer.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5),
    registry=REGISTRY,
)
ANSWERS = Counter("topcat_serve_answers_total", "Offers answered.", ["status"], registry=REGISTRY)
READY = Gauge("topcat_serve_ready", "1 while the readiness check passes.", registry=REGISTRY)
MODEL_VERSION = Gauge("topcat_serve_model_version", "The label log offset reached.", registry=REGISTRY)
LABEL_LAG = Gauge("topcat_serve_label_lag", "Label log offsets not yet folded.", registry=REGISTRY)
STALE = Gauge("topcat_serve_stale", "1 while the label log cannot be followed.", registry=REGISTRY)
