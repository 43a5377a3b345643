"""The pages. None of them changes anything: their scripts call `api`."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from stream_topcat.categoriser.trust.standings import Standing, Standings
from stream_topcat.categoriser.trust.wording import worst_first
from stream_topcat.clock import now
from stream_topcat.desk.cache.history import Selection
from stream_topcat.desk.cache.listings import Filter, Shares
from stream_topcat.desk.category_tree import CategoryTree
from stream_topcat.desk.rules import MAX_FILE_BYTES, matching
from stream_topcat.desk.strange_groups import strange_groups
from stream_topcat.desk.web import dashboard
from stream_topcat.desk.web.cards import explain
from stream_topcat.desk.web.context import desk
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.records import Offer, Operation, check_offer
from stream_topcat.stream.admin import rule_changes
from stream_topcat.stream.admin.review_reasons import causes
from stream_topcat.stream.admin.trust_status import FEWEST_AUDITS

PAGE = 40
SIBLINGS = 150
MAPPINGS = 100
LONG_PAGE = 100
STRANGE_TASKS = 10_000
SAMPLE = 8
MAX_QUERY_CHARS = 200
MAX_NUMBER = 1 << 62

pages = Blueprint("pages", __name__)


@pages.get("/")
def review() -> str:
    return render_template("review.html")


@pages.get("/next-steps")
def next_steps() -> str:
    """The part of Review that shows while no card waits."""
    view = desk().view
    labels = any(view.dealer.model_summary.labels.values())
    return render_template("next_steps.html", offers=view.listings.count(Filter()).offers, labels=labels)


@pages.get("/batch")
def batch() -> ResponseReturnValue:
    view = desk().view
    counts = view.tasks.commonest_suggestions(PAGE)
    choices = [(category, count) for name, count in counts if (category := view.tree.live(name))]
    ids = [category.id for category, _ in choices]
    following = dict(pairwise(ids)).get(request.args.get("after", ""), ids[0] if ids else "")
    chosen = view.tree.live(request.args.get("category", following))
    return render_template("batch.html", choices=choices, chosen=chosen)


@pages.get("/catalogue")
def catalogue() -> str:
    view, asked = desk().view, request.args.get
    wanted = filter_of(request.args)
    found = view.listings.search(wanted, before=_place("before"), limit=PAGE + 1)
    results = {
        "listings": found[:PAGE],
        "more": len(found) > PAGE,
        "matches": view.listings.count(wanted),
        "filtered": wanted != Filter(),
    }
    if asked("only") == "results":
        return render_template("catalogue_results.html", **results)
    return render_template("catalogue.html", stores=_stores(), **results)


@pages.get("/mappings")
def mappings() -> str:
    view, asked, start = desk().view, request.args.get, _place("start")
    stores = Counter(_stores())
    store = asked("store") or next(
        (name for name, _ in stores.most_common() if view.listings.has_categories(name)), ""
    )
    found = desk().mappings.of(store, branches=bool(asked("branches")))
    shown = found[start : start + MAPPINGS]
    return render_template(
        "mapping_rows.html" if asked("only") == "rows" else "mappings.html",
        stores=stores,
        store=store,
        every=found,
        shown=[(row, desk().mappings.sample(row)) for row in shown],
        next_start=start + MAPPINGS if found[start + MAPPINGS :] else 0,
    )


@pages.get("/rules")
def rules() -> str:
    """The list comes at once, and then again with its matches, which take a pass over the catalogue."""
    asked, in_force = request.args.get, desk().rules.in_force()
    listed = _paged(matching(in_force, asked("q", "")[:MAX_QUERY_CHARS]))
    if asked("only") == "list":
        return render_template("rule_list.html", matches=desk().rules.matches(in_force), **listed)
    tried: dict[str, Any] = {}
    try:
        if "preview" in request.args:
            rule = desk().rules.from_form(request.args)
            tried = {"rule": rule, "preview": desk().rules.preview(rule)}
    except Refused as error:
        tried = {"fault": str(error)}
    return render_template("rules.html", matches=None, max_file_bytes=MAX_FILE_BYTES, **listed, **tried)


@pages.get("/rules.csv")
def rule_file() -> Response:
    download = {"Content-Disposition": "attachment; filename=rules.csv"}
    return Response(desk().rules.export(), mimetype="text/csv", headers=download)


@pages.get("/stores")
def stores() -> str:
    """The table comes at once, and then again with its dead letters, which are read from their topic."""
    asked, letters, fault = request.args.get, None, ""
    try:
        letters = desk().stores.dead_letters() if asked("only") else None
    except TopcatError as error:
        fault = str(error)
    rows = [row for row in desk().stores.rows(letters or {}) if _is_asked_for(row.name)]
    return render_template(
        "store_rows.html" if asked("only") else "stores.html",
        letters=letters,
        fault=fault,
        purged=next((row for row in rows if row.name == asked("purge")), None),
        **_paged(rows),
    )


@pages.get("/standings")
def standings() -> str:
    """Of the categories. Those of the stores are on their own page."""
    ranked = _category_standings(desk().view.standings())
    return render_template("standings.html", **_paged([row for row in ranked if _is_asked_for(row[0])]))


@pages.get("/changing")
def changing() -> str:
    view = desk().view
    with view.awaited_model() as model:
        moved = model.moved_words()
    groups = strange_groups(view.tasks.strange(STRANGE_TASKS), view.listings.count_word)
    return render_template("changing.html", groups=groups, moved=moved[:LONG_PAGE], shown=LONG_PAGE)


@pages.get("/ask")
def ask() -> str:
    view, asked = desk().view, request.args.get
    if not asked("title", "").strip():
        return render_template("ask.html", explained=None)
    offer = Offer(asked("title", ""), asked("price", None, float), asked("store", ""))
    check_offer(offer)
    with view.awaited_model() as model:
        explained = explain(offer, view.tree, model)
    return render_template("ask.html", explained=explained)


@pages.get("/history")
def history() -> str:
    view, log = desk().view, desk().view.history
    whole = Selection(request.args.get("editor", ""), _place("since"), _place("until"), max(view.version, 1))
    found = log.actions(whole._replace(before=_place("before") or whole.before), PAGE + 1)
    return render_template(
        "history.html",
        actions=found[:PAGE],
        more=len(found) > PAGE,
        titles={a.offset: log.titles(a.id, a.editor, 2 * PAGE) for a in found[:PAGE] if a.labels > 1},
        editors=log.editors(),
        selection=whole,
        standing=log.standing_actions(whole) if whole.editor and whole.until else None,
    )


@pages.get("/taxonomy")
def taxonomy() -> ResponseReturnValue:
    view, path = desk().view, request.args.get("path", "")
    tree, tally = view.tree, view.listings.tally("category")
    if path and path not in tree.by_path and path not in tree.children:
        successor = tree.live(path)  # it has been renamed, moved or merged, or is gone
        return redirect(url_for(".taxonomy", path=successor.path if successor else None))
    ids = tree.ids_under(path) if path else [category.id for category in tree.by_path.values()]
    return render_template(
        "taxonomy.html",
        path=path,
        nodes=tree.nodes(path, _place("start"), SIBLINGS),
        next_start=_place("start") + SIBLINGS,
        totals=tree.totals({id_: sum(states.values()) for id_, states in tally.items()}),
        categories=len(ids),
        shares=Shares.of(tally.get(id_, {}) for id_ in ids),
        labels=sum(view.dealer.model_summary.labels.get(id_, 0) for id_ in ids),
        sample=view.listings.search(Filter(categories=ids), limit=SAMPLE) if path else [],
        changes=[] if path else view.history.changes(SAMPLE),
        preview=_preview(tree, path, tally) if "target" in request.args else None,
    )


@pages.get("/dashboard", endpoint="dashboard")
def figures() -> str:
    view, time = desk().view, now()
    stores, found, target = view.listings.tally("store"), view.standings(), desk().settings.target_precision
    of_stores = {name: found.stores.get(name, found.new_store) for name in stores} if found else {}
    return render_template(
        "dashboard.html",
        shares=Shares.of(stores.values()),
        periods=dashboard.by_period(view.listings.tally("hour"), time),
        standings=found,
        advice=dashboard.advice(found),
        target=target,
        finding=dashboard.finding(found.overall, target) if found else "",
        fewest_audits=FEWEST_AUDITS,
        store_standings=worst_first(of_stores),
        category_standings=_category_standings(found),
        causes=causes(view.tasks.reasons()),
        ages=dashboard.by_age(view.tasks, time),
        oldest=view.tasks.oldest(),
        confusions=dashboard.confusions(view.history.reviews(dashboard.LATEST_REVIEWS), view.tree),
        stores=dashboard.by_store(stores),
    )


@pages.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    access = desk().access
    if not access.has_sign_in:
        abort(404)
    if request.method == "GET":
        return render_template("sign_in.html")
    response = redirect(url_for(".review"), 303)
    try:
        access.sign_in(request, response)
    except Refused as error:
        return render_template("sign_in.html", fault=str(error)), 403
    return response


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    response = redirect(url_for(".sign_in"), 303)
    desk().access.sign_out(request, response)
    return response


def filter_of(search: Mapping[str, str]) -> Filter:
    """From the fields of the catalogue's form."""
    text, path, store, state = (search.get(name, "") for name in ("q", "path", "store", "state"))
    return Filter(text[:MAX_QUERY_CHARS], desk().view.tree.ids_under(path) if path else None, store, state)


def _stores() -> dict[str, int]:
    return {
        store: sum(states.values()) for store, states in desk().view.listings.tally("store").items() if store
    }


def _category_standings(standings: Standings | None) -> list[tuple[str, Standing]]:
    """By path, worst first."""
    tree, by_id = desk().view.tree, standings.categories if standings else {}
    return worst_first({path: by_id[c.id] for path, c in tree.by_path.items() if c.id in by_id})


def _is_asked_for(name: str) -> bool:
    return request.args.get("q", "").strip().casefold() in name.casefold()


def _paged(rows: list[Any]) -> dict[str, Any]:
    start = _place("start")
    end = start + LONG_PAGE
    return {"rows": rows[start:end], "total": len(rows), "next_start": end if end < len(rows) else 0}


def _place(name: str) -> int:
    return min(max(request.args.get(name, 0, int), 0), MAX_NUMBER)


def _preview(tree: CategoryTree, path: str, tally: dict[str, dict[str, int]]) -> dict[str, Any]:
    try:
        change = tree.change(
            request.args.get("operation", Operation.ADD, Operation), path, request.args["target"]
        )
        effects = tree.effects(change)
    except Refused as error:
        return {"fault": str(error)}
    ids = [effect.before.id for effect in effects if effect.before]
    with desk().view.model() as model:
        lapsing = rule_changes.lapsing(model, (e.after.id for e in effects if e.ends)) if model else []
    return {
        "effects": effects,
        "lapsing": lapsing,
        "shares": Shares.of(tally.get(id_, {}) for id_ in ids),
        "sample": desk().view.listings.search(Filter(categories=ids), limit=SAMPLE),
    }
