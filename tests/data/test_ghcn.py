import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from helpers import free_port
from kernelgap import KernelgapError
from kernelgap.data import ushcn


def station_file(name, late=10):
    """Every day has 1, 3 and 0 mm in three years; but a flagged 900 mm, a missing value and temperatures too."""
    years = [
        (2000, "PRCP", 10, " "),
        (2001, "PRCP", 30, " "),
        (2002, "PRCP", 0, " "),
        (2003, "PRCP", 9000, "X"),
        (2004, "PRCP", -9999, " "),
        (2000, "TMAX", 250, " "),
    ]
    lines = []
    for year, element, value, flag in years:
        for month in range(1, 13):
            values = [
                77 if (month, day, year) == (3, 0, 2000) else late if month > 10 and year == 2000 else value
                for day in range(31)
            ]
            lines.append(f"{name}{year}{month:02}{element}" + "".join(f"{each:5} {flag}0" for each in values))
    return "\n".join(lines) + "\n"


@pytest.fixture
def publisher(tmp_path):
    (folder := tmp_path / "served").mkdir()
    for name in ("USC00000001", "USC00000002"):
        (folder / f"{name}.dly").write_text(station_file(name))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


def test_download_then_cache(publisher, tmp_path):
    keys = {"stations": ["USC00000001", "USC00000002"], "cache": str(tmp_path / "cache")}
    data = ushcn(url=publisher, **keys)
    assert (len(data.train), len(data.ood)) == (2 * 292, 2 * 73)
    np.testing.assert_allclose(data.rows.y[:365], np.where(np.arange(1, 366) == 60, 5.35, 2.0))
    assert ushcn(url=f"http://127.0.0.1:{free_port()}", **keys).hash == data.hash


def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(publisher, tmp_path):
    for url in (publisher, f"http://127.0.0.1:{free_port()}"):
        with pytest.raises(KernelgapError, match=f"{url}/USC00000009.dly.*put the files in {tmp_path}"):
            ushcn(["USC00000009"], url=url, cache=str(tmp_path))
    assert not list(tmp_path.glob("*.dly"))


def test_a_window_carries_no_held_out_day_into_training(tmp_path):
    loaded = []
    for late in (10, 500):
        (tmp_path / "USC00000001.dly.gz").write_bytes(gzip.compress(station_file("USC00000001", late).encode()))
        loaded.append(ushcn(path=str(tmp_path), window=21))
    np.testing.assert_array_equal(loaded[0].train.y, loaded[1].train.y)
    assert loaded[0].train.y[59] == pytest.approx((42 * 4 + 10.7) / 86)
    assert loaded[1].ood.y.mean() > 10
