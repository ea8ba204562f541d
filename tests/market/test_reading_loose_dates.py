import numpy as np
import pandas as pd
import pytest

import tuneviz as tv

TIMES = pd.date_range("2009-12-20", periods=900, freq="h")
CLOSES = np.linspace(10, 20, len(TIMES)).round(3)


def read(tmp_path, header, spelling):
    lines = [f"{time:{spelling}},{close}" for time, close in zip(TIMES, CLOSES, strict=True)]
    (tmp_path / "bars.csv").write_text("\n".join([header, *lines]))
    return tv.read_bars(tmp_path / "bars.csv")


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("Year,Month,Day,Hour,Close", "%Y,%m,%d,%H"),
        ("day,month,year,hour,minute,close", "%d,%m,%Y,%H,%M"),
        ("Year,Month,Day,Time,Close", "%Y,%m,%d,%H:%M"),
        ("Date,Year,Month,Day,Close", "%Y-%m-%d %H:%M,%Y,%m,%d"),
        ("<DATE>,<TIME>,<CLOSE>", "%y%m%d,%H%M%S"),
        ("time,mid.c", "%Y-%m-%dT%H:%M:%SZ"),
    ],
)
def test_names_reveal_dates_that_look_like_figures(tmp_path, header, spelling):
    bars = read(tmp_path, header, spelling)
    assert bars.index.tolist() == TIMES.tolist()
    np.testing.assert_array_equal(bars["close"], CLOSES)


@pytest.mark.parametrize("spelling", ["%d%m%y,%H:%M", "%m%d%y,%H:%M"])
def test_six_digits_in_another_order_are_refused_not_misread(tmp_path, spelling):
    with pytest.raises(tv.TunevizError, match=r"dates|date"):
        read(tmp_path, "Date,Time,Close", spelling)
