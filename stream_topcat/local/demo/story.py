"""The demo's steps. Every figure is counted from the records that come back through Kafka."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from stream_topcat.local.demo.scenario import Scenario, Split, choose_split, foreign_shop
from stream_topcat.local.demo.screen import Screen
from stream_topcat.local.demo.stage import Stage
from stream_topcat.records import (
    Audited,
    Entry,
    Label,
    Operation,
    Reason,
    Source,
    Status,
    TaxonomyChange,
    offer_key,
)
from stream_topcat.stream.outputs import Prediction
from stream_topcat.taxonomy import leaf_name

_EDITOR = "simulated-editor"
_LABELS_BY_ROUND = (4, 10, 20, 40, 80)
_CPU = "process_cpu_seconds_total"
_CHUNK = 2_000
_IN_FLIGHT = 10_000


def play(scenario: Scenario, keep_running: bool = False) -> None:
    with Screen() as screen, contextlib.ExitStack() as running:
        screen.say(f"stream-topcat, on {scenario.description}")
        screen.heading("Start Kafka and a replica")
        stage = Stage(running, screen)
        stage.start()
        story = _Story(scenario, stage, screen)
        story.import_history()
        story.stream_offers()
        story.change_taxonomy()
        story.meet_foreign_shop()
        if keep_running:
            story.stay()
        screen.heading("Done")
        screen.say("Stopping everything and deleting its files.")
        if not keep_running:
            screen.say("With --keep-running the demo stays up, and you can be the editor at the desk.")


class _Story:
    def __init__(self, scenario: Scenario, stage: Stage, screen: Screen) -> None:
        self._scenario, self._stage, self._screen = scenario, stage, screen
        self._truth = {offer_key(o.store, o.offer_id): category for o, category in scenario.held_out}

    def import_history(self) -> None:
        history = self._scenario.history
        self._screen.heading(f"Import {len(history):,} labelled offers")
        started = time.monotonic()
        self._stage.teach(Label(offer, path, "import", Source.IMPORT) for offer, path in history)
        seconds, categories = time.monotonic() - started, self._stage.metric("topcat_model_categories")
        self._screen.say(f"The running replica learned {categories:,.0f} categories in {seconds:.1f} s.")

    def stream_offers(self) -> None:
        stage, offers = self._stage, [offer for offer, _ in self._scenario.held_out]
        self._screen.heading(f"Stream {len(offers):,} offers that it has not seen")
        started, sent, cpu_seconds = time.monotonic(), 0, stage.metric(_CPU)

        def send_until_answered() -> bool:
            nonlocal sent
            if sent < min(len(offers), len(stage.predictions) + _IN_FLIGHT):
                sent += stage.publisher.publish(offers[sent : sent + _CHUNK]).count
            return len(stage.predictions) >= len(offers)

        def throughput() -> str:
            return f"{len(stage.predictions) / (time.monotonic() - started):,.0f} a second"

        stage.until(send_until_answered, stage.counts, throughput)
        self._screen.say(f"{stage.counts()}; {throughput()}.")
        if (used := stage.metric(_CPU) - cpu_seconds) > 0:  # only Linux reports it
            self._screen.say(f"That rate includes the demo's own work. The replica used {used:.1f} s of CPU.")
        self._screen.samples(self._having(Status.AUTO)[:4] + self._having(Status.REVIEW)[:3])
        self._screen.say(f"Held-out accuracy: {self._accuracy(self._truth):.3f}", "bold")
        if auto := [key for key, p in stage.predictions.items() if p.answer.status is Status.AUTO]:
            self._screen.say(
                f"{len(auto) / len(offers):.0%} were answered automatically, and {self._accuracy(auto):.3f} "
                f"of those are right. The target is {stage.settings.target_precision}."
            )

    def change_taxonomy(self) -> None:
        self._screen.heading("Change the taxonomy, and let a simulated editor answer review tasks")
        known = {category for _, category in self._scenario.history}
        if split := choose_split(pair for pair in self._scenario.held_out if pair[1] in known):
            self._split(split)
        else:
            self._screen.say("Skipped: no category has enough held-out offers to show a split.")

    def meet_foreign_shop(self) -> None:
        stage, offers = self._stage, foreign_shop()
        self._screen.heading(f"A new shop sends {len(offers):,} made-up car parts")
        keys = [offer_key(offer.store, offer.offer_id) for offer in offers]
        stage.publisher.publish(offers)
        stage.until(lambda: all(key in stage.predictions for key in keys), stage.counts)
        found = [stage.predictions[key] for key in keys]
        self._screen.samples(found[:: len(found) // 5 + 6])
        held = [answer for _, answer, *_ in found if answer.status is Status.REVIEW]
        self._screen.say(f"Held back for an editor: {len(held):,} of {len(offers):,}.", "bold")
        if reasons := Counter(answer.reason for answer in held).most_common():
            self._screen.say(f"Why: {', '.join(f'{count:,} {reason}' for reason, count in reasons)}.")
        self._screen.say("A new store has a stricter bar until audits vouch for it, and strange offers wait.")

    def stay(self) -> None:
        """Until Ctrl-C."""
        screen, stage = self._screen, self._stage
        screen.heading("Your turn")
        with contextlib.suppress(KeyboardInterrupt):
            screen.say(f"The editors' desk is at {stage.serve_desk()}", "bold")
            screen.say("To use the other commands, such as `stream-topcat status`, in another terminal:")
            screen.say(f"export TOPCAT_BOOTSTRAP_SERVERS={stage.settings.bootstrap_servers}")
            screen.say("Ctrl-C stops the demo.")
            while True:
                stage.follow()
                stage.show(stage.counts())

    def _split(self, split: Split) -> None:
        stage, screen = self._stage, self._screen
        family = [key for key, category in self._truth.items() if category == split.category]
        screen.say(
            f"Split {split.category}: offers that say '{split.word}' now belong in {leaf_name(split.heir)}."
        )
        screen.say(
            f"The model is told of the split, but not the rule. None of its {len(family):,} offers "
            "is sent again. Accuracy on those that the editor has not decided:"
        )
        screen.accuracy("before the split", self._accuracy(family))
        self._truth |= {key: split.refile(stage.predictions[key].offer, split.category) for key in family}
        heirs = (Entry(split.category), Entry(split.heir))
        stage.teach([TaxonomyChange(Operation.SPLIT, split.category, "", heirs, _EDITOR)])
        self._report("after the split", family)
        given = 0
        for total in _LABELS_BY_ROUND:
            if total > len(family) / 2 or not (labels := self._answers(split, total - given)):
                break
            stage.teach(labels)
            given += len(labels)
            self._report(f"after {given} labels", family)
        screen.say(f"Now {stage.counts()}.")

    def _answers(self, split: Split, count: int) -> list[Label]:
        """The editor takes the split's own tasks first, then others that suggest an heir, and is right."""
        tasks = [
            (key, task)
            for key, task in self._stage.tasks.items()
            if task.suggestions and task.suggestions[0].path in (split.category, split.heir)
        ]
        tasks.sort(key=lambda pair: (pair[1].reason is not Reason.SPLIT, pair[0][::-1]))
        return [self._label(key) for key, _ in tasks[:count]]

    def _label(self, key: bytes) -> Label:
        offer, answer, audit, *_ = self._stage.predictions[key]
        seen = Audited(answer.category, answer.confidence, answer.status)
        source = Source.AUDIT if audit else Source.EDITOR
        return Label(offer, self._truth[key], _EDITOR, source, audited=seen)

    def _report(self, moment: str, family: list[bytes]) -> None:
        statuses = {key: self._stage.predictions[key].answer.status for key in family}
        if undecided := [key for key, status in statuses.items() if status is not Status.EDITOR]:
            waiting = sum(status is Status.REVIEW for status in statuses.values())
            self._screen.accuracy(moment, self._accuracy(undecided), f"{waiting:,} in review")

    def _accuracy(self, keys: Iterable[bytes]) -> float:
        return fmean(self._stage.predictions[key].answer.path == self._truth[key] for key in keys)

    def _having(self, status: Status) -> list[Prediction]:
        return [p for p in self._stage.predictions.values() if p.answer.status is status]
