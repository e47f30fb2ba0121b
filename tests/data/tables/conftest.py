from pathlib import Path

import pytest

import zoo
from tests.support import served


@pytest.fixture
def tables():
    """Writes the texts that have line breaks to files, and binds a GraphTables to them."""

    def bind(target=None, **arguments):
        for name, value in arguments.items():
            if isinstance(value, bytes) or (isinstance(value, str) and "\n" in value):
                arguments[name] = path = Path(f"{name}.{'json' if value[0] == '{' else 'csv'}")
                path.write_bytes(value if isinstance(value, bytes) else value.encode())
        data = zoo.GraphTables(**arguments)
        served(data, "nodes", target)
        return data

    return bind
