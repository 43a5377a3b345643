"""The Flask application: guards before every request, and faults turned into answers."""

from flask import Flask, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, Unauthorized

from stream_topcat.desk.queue.dealer import LeaseLapsed
from stream_topcat.desk.web import formats
from stream_topcat.desk.web.access import HEADERS
from stream_topcat.desk.web.api import api
from stream_topcat.desk.web.context import Desk, desk
from stream_topcat.desk.web.pages import pages
from stream_topcat.errors import Refused, TopcatError

MAX_REQUEST_BYTES = 256 * 1024


def create_app(parts: Desk) -> Flask:
    app = Flask(__name__)
    app.extensions["desk"] = parts
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.globals |= {"desk": parts, "this_page": formats.this_page, "STATES": formats.STATES}
    app.context_processor(lambda: {"tree": parts.view.tree})
    app.register_blueprint(pages)
    app.register_blueprint(api)
    app.before_request(_guard)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, lambda error: _fault(error.description, error.code))
    app.register_error_handler(LeaseLapsed, lambda error: _fault(str(error), 410))
    app.register_error_handler(Refused, lambda error: _fault(str(error), 400))
    app.register_error_handler(TopcatError, lambda error: _fault(str(error), 503))
    return app


def _guard() -> ResponseReturnValue | None:
    access, view = desk().access, desk().view
    if request.path in ("/healthz", "/readyz"):  # probes come with any Host, and learn nothing else
        waiting = request.path == "/readyz" and not view.ready
        return Response(
            "catching up\n" if waiting else "ok\n", 503 if waiting else 200, mimetype="text/plain"
        )
    access.check(request)
    if request.endpoint in ("static", "pages.sign_in"):
        return None
    g.editor = access.editor(request)
    if g.editor is None:
        if request.blueprint == api.name:
            raise Unauthorized("You are signed out. Reload the page to sign in.")
        return redirect(url_for("pages.sign_in"))
    if view.ready:
        return None
    if request.blueprint == api.name:
        raise TopcatError("the desk is still reading the topics")
    return render_template("catching_up.html"), 503, {"Refresh": "1"}


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _fault(message: str, status: int) -> ResponseReturnValue:
    if request.path.startswith("/api/"):
        return {"error": message}, status
    return render_template("fault.html", message=message, status=status), status
