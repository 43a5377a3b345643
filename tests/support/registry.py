"""A small Schema Registry on loopback, with the routes that our client and Confluent's serializers use."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class RegistryServer:
    """Lives under the path `/registry`. `outage` is an HTTP status to give, or "hang"."""

    def __init__(self):
        self.schemas = []
        self.subjects = {}
        self.requests = []
        self.outage = None
        self.denied = set()
        """Ids that it calls unknown, as Karapace does to a user without the right to read them."""
        self.contexts = {}
        """By subject, the registry that stands for the context that holds it."""
        self.authorization = None
        self.ended = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/registry"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, schema, references=(), schema_type="AVRO"):
        """Returns the registry's entry. `references` are subjects, each named after its type."""
        listed = [{"name": name, "subject": name, "version": 1} for name in references]
        return self._register(
            subject, {"schema": json.dumps(schema), "references": listed, "schemaType": schema_type}
        )

    def answer(self, path, body, query):
        if context := self.contexts.get(query.get("subject")):
            return context.answer(path, body, {})
        match [unquote(part) for part in path.split("/")[1:]]:
            case ["registry", "schemas", "ids" | "guids" as kind, name]:
                readable = (s for s in self.schemas if s["id"] not in self.denied)
                highest = {"maxId": len(self.schemas)} if "fetchMaxId" in query else {}
                return next((s | highest for s in readable if str(s[kind[:-1]]) == name), _missing(40403))
            case ["registry", "subjects", subject, "versions"] if body:
                return self._register(subject, body)
            case ["registry", "subjects", subject, "versions", version] if subject in self.subjects:
                return self.subjects[subject][-1 if version == "latest" else int(version) - 1]
            case ["registry", "subjects", subject] if body:
                return _same(self.subjects.get(subject, ()), body) or _missing(40403)
            case ["registry", "subjects", *_]:
                return _missing(40401)
        return _missing(404)

    def _register(self, subject, body):
        if not (entry := _same(self.schemas, body)):
            self.schemas.append(entry := body | {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4())})
        versions = self.subjects.setdefault(subject, [])
        if not _same(versions, body):
            versions.append(entry | {"subject": subject, "version": len(versions) + 1})
        return _same(versions, body)


def _same(entries, body):
    return next((e for e in entries if json.loads(e["schema"]) == json.loads(body["schema"])), None)


def _missing(code):
    return {"error_code": code, "message": "Schema not found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server.registry, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        registry.requests.append((self.command, path))
        if registry.outage == "hang":
            registry.ended.wait()
        elif registry.outage:
            self._send(registry.outage, {"error_code": registry.outage, "message": "out of order"})
        elif registry.authorization not in (None, self.headers.get("Authorization")):
            self._send(401, {"error_code": 401, "message": "Unauthorized"})
        else:
            answer = registry.answer(
                path, body and json.loads(body), dict(parse_qsl(urlsplit(self.path).query))
            )
            self._send(404 if "error_code" in answer else 200, answer)

    do_POST = do_GET

    def _send(self, status, answer):
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
