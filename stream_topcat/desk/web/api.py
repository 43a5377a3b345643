"""What the pages' scripts call. Requests and answers are JSON; cards come as rendered HTML."""

from collections.abc import Sequence
from typing import Any

from flask import Blueprint, g, render_template, request
from pydantic import BaseModel, Field, ValidationError

from stream_topcat.desk.category_tree import outcome_path
from stream_topcat.desk.editing import Choice
from stream_topcat.desk.queue.dealer import Lease
from stream_topcat.desk.web.cards import brief_card, full_card
from stream_topcat.desk.web.context import desk
from stream_topcat.desk.web.pages import MAX_QUERY_CHARS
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


class Answer(BaseModel):
    category: str = ""
    verdict: Verdict = Verdict.CATEGORY


class Decision(Answer, Tickets):
    pass


class Correction(Answer):
    store: str
    offer_id: str


class Undo(BaseModel):
    action: str
    editor: str | None = None
    take_back: bool = False


class Change(BaseModel):
    operation: Operation
    path: str = ""
    target: str = ""


@api.get("/banner")
def banner() -> Json:
    return {"text": desk().health.banner()}


@api.post("/deal")
def deal() -> Json:
    view = desk().view
    lease = view.dealer.deal(g.editor)
    skipped = 0 if lease else view.dealer.skipped(g.editor)
    return {"cards": _rendered([lease] if lease else []), "open": view.tasks.count(), "skipped": skipped}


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
    action, offers = desk().editing.decide(g.editor, body.tickets, Choice(body.verdict, body.category))
    return {"action": action, "offers": offers}


@api.post("/correct")
def correct() -> Json:
    body = _body(Correction)
    choice = Choice(body.verdict, body.category)
    return {"action": desk().editing.correct(g.editor, body.store, body.offer_id, choice)}


@api.post("/undo")
def undo() -> Json:
    body = _body(Undo)
    author = g.editor if body.editor is None else body.editor
    leases = desk().editing.undo(
        g.editor, body.action, author, take_back=body.take_back and author == g.editor
    )
    return {"cards": _rendered(leases)}


@api.get("/categories")
def categories() -> Json:
    tree, text = desk().view.tree, request.args.get("q", "")[:MAX_QUERY_CHARS]
    paths = tree.search(text, MATCHES, parents="parents" in request.args)
    return {"categories": [{"id": tree.name_of(path), "path": path} for path in paths]}


@api.post("/taxonomy")
def change_taxonomy() -> Json:
    body = _body(Change)
    change = desk().view.tree.change(body.operation, body.path, body.target)
    path = outcome_path(desk().editing.change_taxonomy(g.editor, change))
    return {"id": desk().view.tree.name_of(path), "path": path}


def _body[Body: BaseModel](shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json(request.get_data())
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refused(f"bad request: {'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}") from None


def _rendered(leases: Sequence[Lease]) -> list[str]:
    view, cards = desk().view, []
    for lease in leases:
        if lease.in_batch:
            cards.append(render_template("batch_item.html", card=brief_card(lease)))
            continue
        with view.model() as model:
            card = full_card(lease, view.tree, model)
        cards.append(render_template("card.html", card=card))
    return cards
