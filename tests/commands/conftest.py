import pytest

from tests.support.replicas import Stage


@pytest.fixture
def settings(new_settings):
    return new_settings(partitions=1)


@pytest.fixture
def stage(settings):
    """With one replica, which works when the test turns it."""
    with Stage(settings) as stage:
        stage.start()
        yield stage


@pytest.fixture
def run(cli, stage):
    """Runs a command, then lets the replica do all that follows from it."""

    def run(*arguments, **options):
        result = cli(*arguments, **options)
        stage.settle()
        return result

    return run


@pytest.fixture
def file(tmp_path):
    def write(text, name="rows.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write
