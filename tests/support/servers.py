"""Other people's real servers, on loopback, for `make interop`."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from stream_topcat.local.process import LOOPBACK, Child, free_port
from stream_topcat.local.services import fetch
from tests.support import wait_until

_APICURIO = "2.3.1.Final"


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
