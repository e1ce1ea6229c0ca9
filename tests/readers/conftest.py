import pytest


@pytest.fixture
def file(tmp_path):
    def file(*lines, name="table.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return file
