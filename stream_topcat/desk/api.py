"""What the pages' scripts call. Requests and answers are JSON; cards come as rendered HTML."""

from collections.abc import Sequence
from typing import Any, TypeVar

from flask import Blueprint, g, render_template, request
from pydantic import BaseModel, Field, ValidationError

from stream_topcat.desk.cards import brief_card, full_card
from stream_topcat.desk.context import desk
from stream_topcat.desk.dealer import Hand
from stream_topcat.desk.editing import Choice
from stream_topcat.desk.pages import MAX_QUERY_CHARS
from stream_topcat.desk.tree import common_path
from stream_topcat.errors import Refused
from stream_topcat.records import Operation, Verdict

MATCHES = 12

api = Blueprint("api", __name__, url_prefix="/api")
Body = TypeVar("Body", bound=BaseModel)
Json = dict[str, Any]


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


@api.post("/deal")
def deal() -> Json:
    follower = desk().follower
    hand = follower.dealer.deal(g.editor)
    skipped = 0 if hand else follower.dealer.skipped(g.editor)
    return {"cards": _rendered([hand] if hand else []), "open": follower.tasks.count(), "skipped": skipped}


@api.post("/deal-batch")
def deal_batch() -> Json:
    body = _body(Batch)
    return {"cards": _rendered(desk().follower.dealer.deal_batch(g.editor, body.category, body.size))}


@api.post("/renew")
def renew() -> Json:
    follower = desk().follower
    hands = follower.dealer.renew(g.editor, _body(Tickets).tickets)
    still_open = follower.tasks.still_open([hand.card for hand in hands])
    return {"held": {hand.ticket: hand.card in still_open for hand in hands}, "open": follower.tasks.count()}


@api.post("/release")
def release() -> Json:
    body = _body(Release)
    desk().follower.dealer.release(g.editor, body.tickets, skip=body.skip)
    return {}


@api.post("/unskip")
def unskip() -> Json:
    desk().follower.dealer.unskip(g.editor)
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
    hands = desk().editing.undo(
        g.editor, body.action, author, take_back=body.take_back and author == g.editor
    )
    return {"cards": _rendered(hands)}


@api.get("/categories")
def categories() -> Json:
    tree, text = desk().follower.tree, request.args.get("q", "")[:MAX_QUERY_CHARS]
    paths = tree.search(text, MATCHES, parents="parents" in request.args)
    return {"categories": [{"id": tree.name_of(path), "path": path} for path in paths]}


@api.post("/taxonomy")
def change_taxonomy() -> Json:
    body = _body(Change)
    change = desk().follower.tree.change(body.operation, body.path, body.target)
    path = common_path(desk().editing.change_taxonomy(g.editor, change))
    return {"id": desk().follower.tree.name_of(path), "path": path}


def _body(shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json(request.get_data())
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refused(f"bad request: {'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}") from None


def _rendered(hands: Sequence[Hand]) -> list[str]:
    follower, cards = desk().follower, []
    for hand in hands:
        if hand.in_batch:
            cards.append(render_template("batch_item.html", card=brief_card(hand)))
            continue
        with follower.model() as model:
            card = full_card(hand, follower.tree, model)
        cards.append(render_template("card.html", card=card))
    return cards
