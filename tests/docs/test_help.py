import subprocess
import sys

HEAVY = {"confluent_kafka", "fastavro", "flask", "numba", "numpy", "pydantic", "rich", "sklearn", "structlog"}


def test_help_lists_the_commands_without_importing_anything_slow():
    command = [sys.executable, "-X", "importtime", "-m", "stream_topcat", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert "dead-letters" in result.stdout
    assert not imported & HEAVY
