"""A replica's Prometheus metrics."""

import math
import time

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from stream_topcat.categoriser import Model
from stream_topcat.categoriser.trust.standings import Level, Standing
from stream_topcat.categoriser.trust.wording import by_path, worst_first

disable_created_metrics()


def _counters(name: str, meaning: str, label: str, values: str) -> dict[str, Counter]:
    """Every series exists from the start, so that a rate sees its first increase."""
    family = Counter(name, meaning, [label])
    return {value: family.labels(value) for value in values.split()}


OFFERS = _counters(
    "topcat_offers_total",
    "Input records committed.",
    "outcome",
    "new changed unchanged outdated deleted forwarded rejected",
)
PREDICTIONS = _counters("topcat_predictions_total", "Predictions committed.", "status", "auto review editor")
DEAD_LETTERS = Counter("topcat_dead_letters_total", "Dead letters committed.")
SWEPT = Counter("topcat_swept_offers_total", "Stored offers decided again.")
LABELS = _counters("topcat_labels_total", "Label log records folded.", "outcome", "applied repeat refused")
TRANSACTIONS = _counters("topcat_transactions_total", "Transactions ended.", "outcome", "committed aborted")
REBALANCES = Counter("topcat_rebalances_total", "Assignments received from the consumer group.")
BATCH_SECONDS = Histogram("topcat_batch_seconds", "Time from the end of a poll to its commit.")

OFFER_LAG = Gauge("topcat_offer_lag", "Input offsets not yet committed, over this replica's partitions.")
LABEL_LAG = Gauge("topcat_label_lag", "Label log offsets not yet folded.")
LEARNER_STALLED = Gauge(
    "topcat_learner_stalled", "1 while the learner waits at a record that it cannot read."
)
PARTITIONS = Gauge("topcat_partitions", "Input partitions assigned.", ["state"])
SWEEPING = Gauge("topcat_sweeping", "Partitions whose stored offers a change has not all reached yet.")
MISCONFIGURED = Gauge("topcat_misconfigured", "Faults of the deployment that `stream-topcat status` names.")
READY = Gauge("topcat_ready", "1 while the readiness check passes.")

MODEL_VERSION = Gauge("topcat_model_version", "The label log offset that the model has reached.")
MODEL_LABELS = Gauge("topcat_model_labels", "Labels in the model.")
MODEL_CATEGORIES = Gauge("topcat_model_categories", "Live categories.")
MODEL_BYTES = Gauge("topcat_model_bytes", "Memory held by the model.")
MODEL_THRESHOLD = Gauge("topcat_model_threshold", "The least confidence of an auto answer.")
AUTO_ENABLED = Gauge("topcat_auto_enabled", "0 while auto answers are switched off.")
TARGET_PRECISION = Gauge("topcat_target_precision", "The share of auto answers that must be right.")
AUDITS = Gauge("topcat_audits", "Audits of auto answers behind the audited precision.")
AUDITED_PRECISION = Gauge("topcat_audited_precision", "The share of audited auto answers that were right.")
AUDITED_PRECISION_BOUND = Gauge("topcat_audited_precision_bound", "An end of its 95% interval.", ["end"])
AUDITS_WANTED = Gauge("topcat_audits_wanted", "Audits that would let more offers be auto.")
STANDINGS = Gauge("topcat_standings", "Stores and categories at each level of trust.", ["kind", "level"])
_NAMED = ["kind", "name", "level"]
STANDING_AUDITS = Gauge("topcat_standing_audits", "Audits of one store or category.", _NAMED)
STANDING_PRECISION = Gauge("topcat_standing_precision", "The share of those that were right.", _NAMED)
STANDING_BOUND = Gauge("topcat_standing_precision_bound", "An end of its 95% interval.", [*_NAMED, "end"])

MOST_NAMED = 20
"""Only so many stores, and as many categories, have series of their own."""
_ENDS = ("low", "high")
_TRUST_SECONDS = 1.0


def describe_model(model: Model, version: int) -> None:
    stats = model.stats()
    MODEL_VERSION.set(version)
    MODEL_LABELS.set(stats.labels)
    MODEL_CATEGORIES.set(stats.categories)
    MODEL_BYTES.set(stats.bytes)
    MODEL_THRESHOLD.set(model.threshold)
    AUTO_ENABLED.set(model.auto_enabled)
    TARGET_PRECISION.set(model.options["target_precision"])


class TrustMetrics:
    """Follows the model at most once a second, since the standings take a step for each category."""

    def __init__(self) -> None:
        self._version, self._due = -1, 0.0

    def follow(self, model: Model, version: int) -> None:
        if version != self._version and time.monotonic() >= self._due:
            describe_trust(model)
            self._version, self._due = version, time.monotonic() + _TRUST_SECONDS


def describe_trust(model: Model) -> None:
    standings = model.standings()
    overall = standings.overall
    AUDITS.set(overall.audits)
    AUDITED_PRECISION.set(math.nan if overall.precision is None else overall.precision)
    for end, bound in zip(_ENDS, overall.interval, strict=True):
        AUDITED_PRECISION_BOUND.labels(end).set(bound)
    AUDITS_WANTED.set(standings.audits_wanted)
    for gauge in (STANDING_AUDITS, STANDING_PRECISION, STANDING_BOUND):
        gauge.clear()
    _describe_standings("store", standings.stores)
    _describe_standings("category", by_path(standings, model.taxonomy))


def _describe_standings(kind: str, standings: dict[str, Standing]) -> None:
    for level in Level:
        STANDINGS.labels(kind, level).set(sum(standing.level is level for standing in standings.values()))
    for name, (level, tally, _) in worst_first(standings)[:MOST_NAMED]:
        if tally.precision is not None:
            STANDING_AUDITS.labels(kind, name, level).set(tally.audits)
            STANDING_PRECISION.labels(kind, name, level).set(tally.precision)
            for end, bound in zip(_ENDS, tally.interval, strict=True):
                STANDING_BOUND.labels(kind, name, level, end).set(bound)
