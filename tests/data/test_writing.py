import io

import numpy as np
import pandas as pd
import pytest

from kernelgap.data.writing import LONG, as_csv


def test_a_long_table_is_written_without_loss():
    rng, rows = np.random.default_rng(0), LONG + 1
    table = pd.DataFrame({"any": rng.standard_normal(rows) * 10 ** rng.uniform(-300, 300, rows), "whole": 3.0})
    table.loc[:3, "any"] = np.nan, np.inf, -np.inf, -2.0
    read = pd.read_csv(io.StringIO(as_csv(table)))
    pd.testing.assert_frame_equal(read, table, check_exact=True)


@pytest.mark.parametrize("text", ["plain", "007", "é", "a,b", "a\tb", 'a "b"', "a\nb", "=1+1", "", None])
@pytest.mark.parametrize(("header", "separator"), [(True, ","), (False, "\t")])
def test_a_long_table_is_spelled_as_a_short_one(text, header, separator):
    days = pd.to_datetime(["2020-01-01", None, "2020-01-03"])
    columns = {"=day": days, "time": days + pd.Timedelta("90.5s"), "zoned": days.tz_localize("UTC")}
    columns |= {"text": [text, "b", None], "mixed": [1.5, text, None], "flag": [True, False, True], "empty": np.nan}
    columns |= {"whole": [1.0, np.nan, 3.0], "count": pd.array([1, None, 3]), "fraction": [0.1, np.nan, -2.25]}
    columns |= {"bytes": [b"\xff", b"ab", None], "label": pd.Categorical([1, None, 2])}
    short = pd.DataFrame(columns)
    long = as_csv(pd.concat([short] * (copies := LONG // 3 + 1)), header, separator)
    is_alike = long == as_csv(short, header, separator) + as_csv(short, False, separator) * (copies - 1)
    assert is_alike, long[:400]
