"""From the rules that a person asks for to entries of the label log. The commands and the desk use these."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from stream_topcat.clock import now
from stream_topcat.errors import Refused
from stream_topcat.records import MAX_ACTION_ITEMS, Action, Effect, Rule
from stream_topcat.taxonomy_changes import Names

if TYPE_CHECKING:
    from stream_topcat.categoriser import Model
    from stream_topcat.categoriser.reports import RuleInForce

EXPORTED_REMARKS = ("id", "editor")
_RULES_AN_ACTION = 500
"""So many of the largest rules still fit in one record."""


def checked(model: Model, names: Names, wanted: Rule) -> Rule:
    """The rule with its category named beyond doubt. Raises `Refused` if the log would refuse it."""
    if wanted.category.strip() and wanted.effect in (Effect.CATEGORY, Effect.NEVER_AUTO):
        resolve = names.category if wanted.effect is Effect.CATEGORY else names.branch
        wanted = replace(wanted, category=resolve(wanted.category))
    model.categoriser.rules.check(wanted)
    return wanted


def lapsing(model: Model, ended: Iterable[str]) -> list[RuleInForce]:
    """The rules that lapse if the categories with these ids are split or retired."""
    ids = set(ended)
    filing = (one for one in model.rules() if one.rule.effect is Effect.CATEGORY and not one.lapsed)
    return [one for one in filing if one.rule.category in ids]


def exported(model: Model) -> list[tuple[Rule, tuple[str, str]]]:
    """The rules in force under present paths, each with its `EXPORTED_REMARKS`."""
    return [(replace(r.rule, category=r.path), (r.rule.id, r.rule.editor)) for r in model.rules()]


def difference(model: Model, file: str, rows: Iterable[tuple[int, Rule]]) -> tuple[list[Rule], list[Rule]]:
    """The rules on a file's lines that are not in force, and those in force that the file lacks."""
    in_force, names = model.rules(), Names(model.taxonomy)
    bare = [replace(r.rule, id="", editor="", time=0) for r in in_force]
    as_exported = {replace(one, category=r.path): one for one, r in zip(bare, in_force, strict=True)}
    wanted: dict[Rule, None] = {}
    for line, one in rows:
        try:
            wanted[as_exported.get(one) or checked(model, names, one)] = None
        except Refused as error:
            raise Refused(f"{file}: line {line}: {error}. Nothing was written") from None
    present = set(bare)
    missing = [r.rule for one, r in zip(bare, in_force, strict=True) if one not in wanted]
    return [one for one in wanted if one not in present], missing


def actions(new: Sequence[Rule], gone: Sequence[Rule], editor: str, run: str) -> Iterator[Action]:
    """New rules come first, so that no offer is left without either.

    The same items in the same `run` get the same id, so a second attempt adds nothing twice.
    """

    def id_of(items: object) -> str:
        return f"rules-{hashlib.blake2b(ascii((run, items)).encode(), digest_size=8).hexdigest()}"

    for rules in itertools.batched(new, _RULES_AN_ACTION, strict=False):
        yield Action(id_of(rules), editor, now(), rules=rules)
    for ids in itertools.batched((one.id for one in gone), MAX_ACTION_ITEMS, strict=False):
        yield Action(id_of(ids), editor, now(), retractions=ids)
