"""`serve` as a process, and a client of it."""

import http.client
import json
import re
from contextlib import closing

from tests.support import wait_until


class Client:
    def __init__(self, process):
        def port():
            assert process.poll() is None, process.last_words()
            return re.search(r'"url": "http://127.0.0.1:(\d+)"', process.output())

        self.process, self.port = process, int(wait_until(port, process.last_words, timeout=240)[1])

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, path, body=None, **headers):
        """The status and the JSON. A list or a dict is sent as JSON."""
        with self.connect() as connection:
            sent = json.dumps(body) if isinstance(body, list | dict) else body
            connection.request("GET" if body is None else "POST", path, sent, headers)
            response = connection.getresponse()
            return response.status, json.load(response)

    def predict(self, offers):
        status, answers = self.ask("/predict", [offer._asdict() for offer in offers])
        assert status == 200, answers
        return answers


def as_json(answer):
    return answer._asdict() | {"alternatives": [other._asdict() for other in answer.alternatives]}
