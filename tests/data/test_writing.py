import io

import numpy as np
import pandas as pd

from kernelgap.data.writing import LONG, as_csv


def test_a_long_table_is_written_without_loss():
    rng, rows = np.random.default_rng(0), LONG + 1
    table = pd.DataFrame({"any": rng.standard_normal(rows) * 10 ** rng.uniform(-300, 300, rows), "whole": 3.0})
    table.loc[:3, "any"] = np.nan, np.inf, -np.inf, -2.0
    read = pd.read_csv(io.StringIO(as_csv(table)), float_precision="round_trip")
    pd.testing.assert_frame_equal(read, table, check_exact=True)
