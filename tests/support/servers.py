"""Other people's real servers, on loopback, for `make interop`."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from stream_topcat.local.jars import KAFKA_VERSION
from stream_topcat.local.process import LOOPBACK, Child, free_port
from stream_topcat.local.services import fetch
from tests.support import wait_until

_APICURIO, _DEBEZIUM = "2.3.1.Final", "3.7.1.Final"
_CONNECT = (
    f"org.apache.kafka:connect-runtime:{KAFKA_VERSION}",
    f"io.debezium:debezium-connector-postgres:{_DEBEZIUM}",
    "org.slf4j:slf4j-simple:1.7.36",
)
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>test</groupId><artifactId>connect</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""


@contextmanager
def postgres():
    """Yields the `PG*` variables of a new server."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "install PostgreSQL's server, such as Debian's `postgresql`"
    programs, port = Path(found).resolve().parent, str(free_port())
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root

    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=topcat", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h {LOOPBACK} -p {port} -k '' -c wal_level=logical")
        try:
            yield {"PGHOST": LOOPBACK, "PGPORT": port, "PGUSER": "topcat", "PGDATABASE": "postgres"}
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def from_maven(name, fill):
    """A cached folder that `fill(mvn, folder)` fills on first use."""
    folder = platformdirs.user_cache_path("stream-topcat") / name
    if not folder.exists():
        assert shutil.which("mvn"), "install Maven and a Java runtime"
        folder.parent.mkdir(parents=True, exist_ok=True)
        staged = Path(tempfile.mkdtemp(dir=folder.parent))
        fill(lambda *goal: subprocess.run(["mvn", "-q", "-B", *goal], cwd=staged, check=True), staged)
        staged.rename(folder)
    return folder


@contextmanager
def apicurio(folder):
    """Yields the address of Apicurio Registry's Confluent-compatible interface."""

    def fill(mvn, staged):
        artifact = f"io.apicurio:apicurio-registry-app:{_APICURIO}:tar.gz:all"
        mvn("dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={staged}")
        [archive] = staged.glob("*.tar.gz")
        with tarfile.open(archive) as packed:
            packed.extractall(staged)
        archive.unlink()

    [jar], port = from_maven(f"apicurio-{_APICURIO}", fill).glob("*-runner.jar"), free_port()
    options = ["-Xmx512m", f"-Dquarkus.http.host={LOOPBACK}", f"-Dquarkus.http.port={port}"]
    server = Child(["java", *options, "-jar", jar], folder / "apicurio.log", cwd=folder)
    try:
        wait_until(
            lambda: server.poll() or fetch(port, "/apis/ccompat/v6/subjects"), timeout=180, interval=0.5
        )
        assert server.poll() is None, server.last_words()
        yield f"http://{LOOPBACK}:{port}/apis/ccompat/v6"
    finally:
        server.stop(0)


@contextmanager
def debezium(bootstrap_servers, database, connector, folder):
    """Runs Kafka Connect with these properties of a connector, on the database that `postgres` gave."""

    def fill(mvn, staged):
        listed = "".join(_DEPENDENCY.format(*artifact.split(":")) for artifact in _CONNECT)
        (staged / "pom.xml").write_text(_POM.format(listed))
        mvn("dependency:copy-dependencies", "-DoutputDirectory=jars")

    converter = "org.apache.kafka.connect.json.JsonConverter"
    worker = {
        "bootstrap.servers": bootstrap_servers,
        "listeners": f"http://{LOOPBACK}:{free_port()}",
        "key.converter": converter,
        "value.converter": converter,
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",
    }
    access = {
        "database.hostname": database["PGHOST"],
        "database.port": database["PGPORT"],
        "database.user": database["PGUSER"],
        "database.dbname": database["PGDATABASE"],
        "topic.creation.default.partitions": 1,
        "topic.creation.default.replication.factor": 1,
    }
    for name, text, values in (("worker", "", worker), ("connector", connector, access)):
        (folder / f"{name}.properties").write_text(text + "".join(f"{k}={v}\n" for k, v in values.items()))
    jars = from_maven(f"debezium-{_DEBEZIUM}", fill) / "jars/*"
    main = ["org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties", "connector.properties"]
    connect = Child(["java", "-Xmx512m", "-cp", jars, *main], folder / "connect.log", cwd=folder)
    try:
        yield
    finally:
        connect.stop(0)
        print(connect.last_words(30))
