"""What the pages' scripts call. Requests and answers are JSON; cards come as rendered HTML."""

from collections.abc import Sequence
from typing import Annotated, Any

from flask import Blueprint, g, render_template, request
from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from stream_topcat.desk.bulk_fixes import Chosen
from stream_topcat.desk.cache.history import Selection
from stream_topcat.desk.cache.listings import Shown
from stream_topcat.desk.live_view import MODEL_WAIT_SECONDS, PATIENT_SECONDS
from stream_topcat.desk.mappings import StoreCategory
from stream_topcat.desk.queue.leases import Lease
from stream_topcat.desk.rules import RuleFile
from stream_topcat.desk.saving import Choice, Request
from stream_topcat.desk.web.cards import audits_a_rule, brief_card, full_card
from stream_topcat.desk.web.context import desk
from stream_topcat.desk.web.dashboard import advice
from stream_topcat.desk.web.pages import MAX_NUMBER, MAX_QUERY_CHARS, filter_of
from stream_topcat.errors import Refused
from stream_topcat.records import Operation, Verdict

MATCHES = 12

api = Blueprint("api", __name__, url_prefix="/api")
type Json = dict[str, Any]


class Tickets(BaseModel):
    tickets: list[str] = Field(min_length=1, max_length=1_000)


class Release(Tickets):
    skip: bool = False


class Batch(BaseModel):
    category: str
    size: int = Field(default=20, ge=1, le=100)


class Deed(BaseModel):
    """Whatever is saved. The page makes the id."""

    id: str = Field(pattern="^[0-9a-f]{16,64}$")

    @property
    def request(self) -> Request:
        return Request(self.id, g.editor)


class Choosing(BaseModel):
    category: str = ""
    verdict: Verdict = Verdict.CATEGORY

    @property
    def choice(self) -> Choice:
        return Choice(self.verdict, self.category)


class Answer(Deed, Choosing):
    pass


class Decision(Answer):
    tickets: list[str] = Field(max_length=1_000)
    unticked: list[str] = Field(default=[], max_length=1_000)


class Correction(Answer):
    store: str
    offer_id: str
    shown: Shown


class Offers(BaseModel):
    """The catalogue's rows with these ids, or else all that match a search and have an id below `before`."""

    ids: list[Annotated[int, Field(ge=0, le=MAX_NUMBER)]] | None = None
    search: dict[str, str] = {}
    before: int = Field(default=0, ge=0, le=MAX_NUMBER)

    @property
    def chosen(self) -> Chosen:
        return Chosen(self.ids, filter_of(self.search), self.before)


class BulkQuestion(Offers, Choosing):
    pass


class BulkFix(Offers, Answer):
    shown: str


class Mapping(Answer):
    place: StoreCategory
    shown: str
    """The id of the rule that the page showed for this place, if any."""


class Unmapping(Deed):
    place: StoreCategory
    shown: str


class Group(Answer):
    cards: list[Annotated[int, Field(ge=0, lt=1 << 63)]] = Field(min_length=1, max_length=1_000)


class NewRule(Deed):
    form: dict[str, str]


class RuleRemoval(Deed):
    rule: str


class Upload(BaseModel):
    name: str = Field(max_length=255)
    content: Base64Bytes

    @property
    def file(self) -> RuleFile:
        return RuleFile(self.name, self.content)


class RuleFileChange(Deed, Upload):
    remove: set[str] = set()


class OfStore(Deed):
    store: str


class Pause(OfStore):
    paused: bool


class Change(Deed):
    operation: Operation
    path: str = ""
    target: str = ""
    revision: int | None = None


class Undo(BaseModel):
    action: str
    editor: str | None = None
    take_back: bool = False


class UndoAll(BaseModel):
    """`before` leaves out whatever came after the preview."""

    editor: str = Field(min_length=1)
    since: int = Field(ge=0, le=MAX_NUMBER)
    until: int = Field(gt=0, le=MAX_NUMBER)
    before: int = Field(gt=0, le=MAX_NUMBER)


@api.get("/banner")
def banner() -> Json:
    return {"text": desk().health.banner()}


@api.post("/deal")
def deal() -> Json:
    view = desk().view
    standings = view.standings()
    lease = view.dealer.deal(g.editor, audits_wanted=bool(standings and standings.audits_wanted))
    skipped = 0 if lease else view.dealer.skipped(g.editor)
    cards = _rendered([lease] if lease else [])
    return {"cards": cards, "open": view.tasks.count(), "skipped": skipped, "advice": advice(standings)}


@api.post("/deal-batch")
def deal_batch() -> Json:
    body = _body(Batch)
    return {"cards": _rendered(desk().view.dealer.deal_batch(g.editor, body.category, body.size))}


@api.post("/renew")
def renew() -> Json:
    view = desk().view
    leases = view.dealer.renew(g.editor, _body(Tickets).tickets)
    still_open = view.tasks.still_open([lease.card for lease in leases])
    return {"held": {lease.ticket: lease.card in still_open for lease in leases}, "open": view.tasks.count()}


@api.post("/release")
def release() -> Json:
    body = _body(Release)
    desk().view.dealer.release(g.editor, body.tickets, skip=body.skip)
    return {}


@api.post("/unskip")
def unskip() -> Json:
    desk().view.dealer.unskip(g.editor)
    return {}


@api.post("/decide")
def decide() -> Json:
    body = _body(Decision)
    return {"saved": desk().editing.decide(body.request, body.tickets, body.choice, body.unticked)}


@api.post("/correct")
def correct() -> Json:
    body = _body(Correction)
    desk().editing.correct(body.request, body.store, body.offer_id, body.shown, body.choice)
    return {}


@api.post("/bulk-preview")
def bulk_preview() -> Json:
    body = _body(BulkQuestion)
    preview = desk().bulk_fixes.preview(body.chosen, body.choice)
    return {"html": render_template("bulk_preview.html", preview=preview, choice=body.choice)}


@api.post("/bulk-fix")
def bulk_fix() -> Json:
    body = _body(BulkFix)
    desk().bulk_fixes.save(body.request, body.chosen, body.choice, body.shown)
    return {}


@api.post("/bulk-rule")
def bulk_rule() -> Json:
    body = _body(BulkFix)
    desk().bulk_fixes.save_as_rule(body.request, body.chosen, body.choice)
    return {}


@api.post("/map")
def map_category() -> Json:
    body = _body(Mapping)
    desk().mappings.save(body.request, body.place, body.choice, body.shown)
    return {}


@api.post("/unmap")
def unmap_category() -> Json:
    body = _body(Unmapping)
    desk().mappings.remove(body.request, body.place, body.shown)
    return {}


@api.post("/file-group")
def file_group() -> Json:
    body = _body(Group)
    return {"labels": desk().editing.file_group(body.request, body.cards, body.choice)}


@api.post("/add-rule")
def add_rule() -> Json:
    body = _body(NewRule)
    desk().rules.add(body.request, body.form)
    return {}


@api.post("/remove-rule")
def remove_rule() -> Json:
    body = _body(RuleRemoval)
    desk().rules.remove(body.request, body.rule)
    return {}


@api.post("/preview-rule-file")
def preview_rule_file() -> Json:
    changes = desk().rules.compare(_body(Upload).file)
    missing = [rule.id for rule in changes.missing]
    return {"html": render_template("rule_file.html", changes=changes), "missing": missing}


@api.post("/apply-rule-file")
def apply_rule_file() -> Json:
    body = _body(RuleFileChange)
    desk().rules.apply(body.request, body.file, body.remove)
    return {}


@api.post("/pause")
def pause() -> Json:
    body = _body(Pause)
    desk().stores.pause(g.editor, body.store, paused=body.paused)
    return {}


@api.post("/purge")
def purge() -> Json:
    body = _body(OfStore)
    return {"offers": desk().stores.purge(body.request, body.store)}


@api.post("/undo")
def undo() -> Json:
    body = _body(Undo)
    author = g.editor if body.editor is None else body.editor
    leases = desk().editing.undo(
        g.editor, body.action, author, take_back=body.take_back and author == g.editor
    )
    return {"cards": _rendered(leases)}


@api.post("/undo-all")
def undo_all() -> Json:
    selection = Selection(**dict(_body(UndoAll)))
    desk().editing.undo_all(g.editor, list(desk().view.history.standing_actions(selection)), selection.editor)
    return {}


@api.get("/categories")
def categories() -> Json:
    tree, text = desk().view.tree, request.args.get("q", "")[:MAX_QUERY_CHARS]
    paths = tree.search(text, MATCHES, parents="parents" in request.args)
    return {"categories": [{"id": tree.name_of(path), "path": path} for path in paths]}


@api.post("/taxonomy")
def change_taxonomy() -> Json:
    body = _body(Change)
    change = desk().editing.change_taxonomy(
        body.request, body.operation, body.path, body.target, body.revision
    )
    path = change.summary.path
    return {"id": desk().view.tree.name_of(path), "path": path}


def _body[Body: BaseModel](shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json(request.get_data())
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refused(f"bad request: {'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}") from None


def _rendered(leases: Sequence[Lease]) -> list[str]:
    view = desk().view
    if not leases:
        return []
    needs_model = any(audits_a_rule(lease.groups[0].task) for lease in leases)
    with view.model(PATIENT_SECONDS if needs_model else MODEL_WAIT_SECONDS) as model:
        cards = [
            ("batch_item.html", brief_card(lease, model))
            if lease.in_batch
            else ("card.html", full_card(lease, view.tree, model))
            for lease in leases
        ]
    return [render_template(template, card=card) for template, card in cards]
