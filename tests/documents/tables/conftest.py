import pytest

from tyke.documents.tables.database import open_database
from tyke.tools.builtin.query import query_output


@pytest.fixture
def ask(ws):
    """Saves `data`, if there is any, and gives the output of a query on that file."""

    def ask(sql, data=None, name="s.csv", check=lambda: None):
        if data is not None:
            (ws / name).write_bytes(data.encode() if isinstance(data, str) else data)
        with open_database(ws / name, name) as database:
            return query_output(database, sql, check, 4000)

    return ask


@pytest.fixture
def value(ask):
    """The one value that a query gives."""

    def value(*args, **options):
        ((cell,),) = ask(*args, **options).data.rows
        return round(cell, 6) if isinstance(cell, float) else cell

    return value
