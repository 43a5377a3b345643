import pytest


@pytest.fixture
def settings(new_settings):
    return new_settings(partitions=1)


@pytest.fixture
def file(tmp_path):
    def write(text, name="rows.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write
