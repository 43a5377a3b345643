"""A Schema Registry client that tells a bad record from an outage."""

import json
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from uuid import UUID

import requests

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Unavailable, UnknownSchema, WithheldSchema
from stream_topcat.stream.wire.schemas import WriterSchema

_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_REFUSAL_SECONDS = 10
"""A flood of records with one unknown id asks the registry once in this time."""
_MAX_REFUSALS = 1_000


class _NotFound(Refused):
    """Karapace answers so also for a schema that this user may not read."""


class Registry:
    def __init__(self, settings: Settings) -> None:
        assert settings.registry_url
        try:
            url = urlsplit(settings.registry_url.get_secret_value())
        except ValueError:
            raise TopcatError("wrong setting: registry_url is not a web address") from None
        if "@" in url.path + url.query + url.fragment:
            raise TopcatError("wrong setting: percent-encode the password in registry_url")
        self.url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        """Without credentials, so it can be shown."""
        self._session = _session(settings, unquote(url.username or ""), unquote(url.password or ""))
        self._timeout = settings.timeout_seconds
        self._refusals: dict[tuple[str, int | UUID], tuple[float, type[UnknownSchema], str]] = {}
        self._own_id = 0
        """That of one of our schemas, which this user may read."""

    def schema(self, subject: str, id_: int | UUID) -> WriterSchema:
        """Raises `Refused` if it gives no such Avro schema, and `Unavailable` if the registry cannot say."""
        until, refusal, reason = self._refusals.get((subject, id_), (0, UnknownSchema, ""))
        if time.monotonic() < until:
            raise refusal(reason)
        try:
            return self._fetch(subject, id_)
        except _NotFound as error:
            refusal = WithheldSchema if self._was_given_out(id_) else UnknownSchema
            reason = f"schema {id_}: {error}. It does not exist, or this user may not read {subject}"
        except Refused as error:
            refusal, reason = UnknownSchema, f"schema {id_}: {error}"
        if len(self._refusals) >= _MAX_REFUSALS:
            self._refusals.clear()
        self._refusals[subject, id_] = (time.monotonic() + _REFUSAL_SECONDS, refusal, reason)
        raise refusal(reason)

    def find(self, subject: str, definition: dict[str, Any]) -> int | None:
        """The schema's id, if the subject has it."""
        try:
            return self._own(f"/subjects/{quote(subject, safe='')}", definition)
        except Refused:
            return None

    def register(self, subject: str, definition: dict[str, Any]) -> int:
        """Looks first, so that read-only credentials do once the schema is there."""
        if (id_ := self.find(subject, definition)) is not None:
            return id_
        try:
            return self._own(f"/subjects/{quote(subject, safe='')}/versions", definition)
        except Refused as error:
            raise TopcatError(f"cannot register our schema under {subject}: {error}") from None

    def _own(self, path: str, definition: dict[str, Any]) -> int:
        self._own_id = int(self._ask(path, definition)["id"])
        return self._own_id

    def _was_given_out(self, id_: int | UUID) -> bool:
        if isinstance(id_, int) and self._own_id:
            with suppress(Refused):
                highest = self._ask(f"/schemas/ids/{self._own_id}?fetchMaxId=true").get("maxId")
                return isinstance(highest, int) and 0 < id_ <= highest
        return False

    def _entry(self, subject: str, id_: int | UUID) -> dict[str, Any]:
        if isinstance(id_, UUID):
            return self._ask(f"/schemas/guids/{id_}")
        if id_ < 0:
            raise Refused("no registry gives such an id")
        try:
            return self._ask(f"/schemas/ids/{id_}?subject={quote(subject, safe='')}")  # finds its context
        except _NotFound:  # a producer may name its subjects after records, and not topics
            return self._ask(f"/schemas/ids/{id_}")

    def _fetch(self, subject: str, id_: int | UUID) -> WriterSchema:
        found = self._entry(subject, id_)
        if (kind := found.get("schemaType") or "AVRO") != "AVRO":
            advice = '; a source can have format = "json"' if kind == "JSON" else ""
            raise Refused(f"it is {kind}, not Avro{advice}")
        references = self._references(found, set())
        try:
            return WriterSchema(json.loads(found["schema"]), map(json.loads, references))
        except Exception as error:  # fastavro raises many types on a bad schema
            raise Refused(f"it is not valid Avro: {error}") from None

    def _references(self, parent: dict[str, Any], seen: set[str]) -> list[str]:
        """Each referenced schema once, after those that it refers to."""
        texts = []
        for reference in parent.get("references") or ():
            path = f"/subjects/{quote(reference['subject'], safe='')}/versions/{reference['version']}"
            if path not in seen:
                seen.add(path)
                child = self._ask(f"{path}?deleted=true")
                texts += [*self._references(child, seen), child["schema"]]
        return texts

    def _ask(self, path: str, definition: dict[str, Any] | None = None) -> dict[str, Any]:
        method, body = ("POST", {"schema": json.dumps(definition)}) if definition else ("GET", None)
        try:
            response = self._session.request(
                method, self.url + path, json=body, timeout=self._timeout, verify=self._session.verify
            )
        except OSError as error:
            raise Unavailable(f"cannot reach the registry at {self.url}: {_cause(error)}") from None
        answer = _json(response)
        if response.ok and ("id" if definition else "schema") in answer:
            return answer
        if _is_refusal(response.status_code, answer, path):
            refusal = _NotFound if response.status_code == 404 else Refused
            raise refusal(f"the registry says: {str(answer.get('message', 'not found'))[:300]}")
        hint = "check its credentials" if response.status_code in (401, 403) else "is registry_url right?"
        raise Unavailable(f"the registry at {self.url} answered HTTP {response.status_code}; {hint}")


def _session(settings: Settings, url_user: str, url_password: str) -> requests.Session:
    session = requests.Session()
    session.headers.update({"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE})
    if settings.registry_token:
        session.headers["Authorization"] = f"Bearer {settings.registry_token.get_secret_value().strip()}"
    elif user := settings.registry_user or url_user:
        password = (
            settings.registry_password.get_secret_value() if settings.registry_password else url_password
        )
        session.auth = (user.encode(), password.encode())  # type: ignore[assignment]
    if settings.registry_ca_file:
        session.verify = str(settings.registry_ca_file)
    if settings.registry_certificate_file:
        session.cert = str(settings.registry_certificate_file)
    return session


def _json(response: requests.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}


def _is_refusal(status: int, answer: dict[str, Any], path: str) -> bool:
    """A 404 without the registry's own code comes from a proxy or a wrong path, and condemns no record."""
    if status == 404:  # older registries have no route for GUIDs
        return answer.get("error_code") in range(40400, 40500) or "/guids/" in path
    return status in (409, 422)


def _cause(error: BaseException) -> str:
    """The innermost error, unless it would quote a header."""
    if isinstance(error, requests.exceptions.InvalidHeader):
        return "registry_token holds characters that a header cannot"
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
