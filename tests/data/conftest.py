import pytest

from kernelgap import Holdout
from kernelgap.data import Spelling, csv


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **keys):
        file = tmp_path / name
        if content is not None:
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        spelling = {key: keys.pop(key) for key in list(keys) if hasattr(Spelling, key)}
        return csv(str(file), holdout=Holdout("none"), spelling=Spelling(**spelling), **keys)

    return read
