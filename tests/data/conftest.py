import pytest

from tsrep.data.table.options import SeriesOptions
from tsrep.data.table.reader import read_table


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content, encoding="utf-8", given=None, **options):
        text = content if isinstance(content, str) else content.to_csv()
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "a.csv", SeriesOptions(encoding=given, **options))

    return saved_and_read
