"""Whether the desk can do its work: as a banner for editors, and as checks and metrics for operators."""

from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_topcat.desk.live_view import LiveView
from stream_topcat.desk.saving import OUTCOMES

GAUGES = {
    "topcat_desk_ready": "1 while the desk's readiness check passes.",
    "topcat_desk_stuck": "1 while the desk is behind a topic and not moving.",
    "topcat_desk_kafka_reachable": "0 while Kafka does not answer the desk.",
    "topcat_desk_lag": "Offsets that the desk has yet to read, over its three topics.",
    "topcat_desk_open_tasks": "Tasks that wait for an editor.",
}
ACTIONS = "topcat_desk_actions_total"
METRICS = (*GAUGES, ACTIONS)


class Health(Collector):
    def __init__(self, view: Callable[[], LiveView]) -> None:
        self._view = view
        self.actions = Counter(dict.fromkeys(OUTCOMES, 0))

    def why_dead(self) -> str:
        """What a restart may cure. An outage of Kafka is not among that."""
        return self._view().stuck

    def why_unready(self) -> str:
        return self.why_dead() or ("" if self._view().ready else "catching up")

    def banner(self) -> str:
        view = self._view()
        if view.outage:
            return (
                f"Kafka does not answer, so nothing can be saved and pages may be out of date: {view.outage}"
            )
        if reason := view.stuck or view.stalled:
            return f"The desk is not up to date: {reason}"
        if view.learning:
            return "The desk's model is learning many labels. Meanwhile, cards come without explanations."
        return (
            "" if view.auto_enabled else "Automatic answers are switched off, so every offer comes to review."
        )

    def collect(self) -> Iterator[Metric]:
        view = self._view()
        open_tasks = view.tasks.count() if view.ready else float("nan")
        values = (not self.why_unready(), bool(view.stuck), not view.outage, view.lag, open_tasks)
        for (name, meaning), value in zip(GAUGES.items(), values, strict=True):
            yield GaugeMetricFamily(name, meaning, value)
        actions = CounterMetricFamily(ACTIONS, "Attempts to save an editor's action.", labels=["outcome"])
        for outcome, count in self.actions.items():
            actions.add_metric([outcome], count)
        yield actions
