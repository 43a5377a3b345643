"""The pages. None of them changes anything: their scripts call `api`."""

from itertools import pairwise
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from stream_topcat.clock import now
from stream_topcat.desk.category_tree import CategoryTree
from stream_topcat.desk.web import dashboard
from stream_topcat.desk.web.context import desk
from stream_topcat.errors import Refused
from stream_topcat.records import Operation

PAGE = 40
SIBLINGS = 150
SAMPLE = 8
MAX_QUERY_CHARS = 200

pages = Blueprint("pages", __name__)


@pages.get("/")
def review() -> str:
    return render_template("review.html")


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
    view, path = desk().view, request.args.get("path", "")
    found = view.listings.search(
        request.args.get("q", "")[:MAX_QUERY_CHARS],
        categories=view.tree.ids_under(path) if path else None,
        store=request.args.get("store", ""),
        state=request.args.get("state", ""),
        before=_place("before"),
        limit=PAGE + 1,
    )
    return render_template("catalogue.html", listings=found[:PAGE], more=len(found) > PAGE)


@pages.get("/history")
def history() -> str:
    log = desk().view.history
    found = log.actions(request.args.get("editor") or None, _place("before") or None, PAGE + 1)
    titles = {a.offset: log.titles(a.id, a.editor, PAGE) for a in found[:PAGE] if a.labels > 1}
    return render_template(
        "history.html", actions=found[:PAGE], more=len(found) > PAGE, titles=titles, editors=log.editors()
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
        shares=dashboard.Shares.of(tally.get(id_, {}) for id_ in ids),
        labels=sum(view.dealer.model_summary.labels.get(id_, 0) for id_ in ids),
        sample=view.listings.search(categories=ids, limit=SAMPLE) if path else [],
        changes=[] if path else view.history.changes(SAMPLE),
        preview=_preview(tree, path, tally) if "target" in request.args else None,
    )


@pages.get("/dashboard", endpoint="dashboard")
def figures() -> str:
    view, time = desk().view, now()
    stores, audits = view.listings.tally("store"), view.history.audits(dashboard.LATEST_AUDITS)
    return render_template(
        "dashboard.html",
        shares=dashboard.Shares.of(stores.values()),
        periods=dashboard.by_period(view.listings.tally("hour"), time),
        precision=dashboard.precision(audits, view.tree, desk().target_precision),
        enough_audits=dashboard.ENOUGH_AUDITS,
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
    desk().access.sign_out(response)
    return response


def _place(name: str) -> int:
    return min(max(request.args.get(name, 0, int), 0), 1 << 62)


def _preview(tree: CategoryTree, path: str, tally: dict[str, dict[str, int]]) -> dict[str, Any]:
    try:
        change = tree.change(
            request.args.get("operation", Operation.ADD, Operation), path, request.args["target"]
        )
        effects = tree.effects(change)
    except Refused as error:
        return {"fault": str(error)}
    ids = [effect.before.id for effect in effects if effect.before]
    return {
        "effects": effects,
        "shares": dashboard.Shares.of(tally.get(id_, {}) for id_ in ids),
        "sample": desk().view.listings.search(categories=ids, limit=SAMPLE),
    }
