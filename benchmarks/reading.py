"""Time `read_bars` on HistData minute bars, beside pandas told the exact format.

Run as `python benchmarks/reading.py [N_BARS]`. Each reading has a fresh process, so that its peak
memory is its own.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from tuneviz.market.reading import read_bars

N_BARS = 3_700_000
REPEATS = 3
COLUMNS = ["open", "high", "low", "close", "volume"]


def write_histdata(path: Path, n_bars: int) -> None:
    rng = np.random.default_rng(0)
    close = 1.1 * np.exp(np.cumsum(rng.normal(0, 1e-4, n_bars)))
    opening = np.append(close[0], close[:-1])
    high, low = np.maximum(opening, close) + 2e-5, np.minimum(opening, close) - 2e-5
    days = pd.bdate_range("2010-01-04", periods=n_bars // 1440 + 1).strftime("%Y%m%d")
    clocks = [f"{minute // 60:02}{minute % 60:02}00" for minute in range(1440)]
    stamps = (f"{day} {clock}" for day in days for clock in clocks)
    rows = zip(stamps, opening, high, low, close, strict=False)
    with path.open("w") as file:
        file.writelines("{};{:.6f};{:.6f};{:.6f};{:.6f};0\n".format(*row) for row in rows)


def read_with_pandas(path: Path, engine: str) -> pd.DataFrame:
    types = {"time": str} | dict.fromkeys(COLUMNS, float)
    table = pd.read_csv(path, sep=";", names=list(types), dtype=types, engine=engine)
    return table.set_index(pd.to_datetime(table.pop("time"), format="%Y%m%d %H%M%S"))


READERS = {
    "read_bars": read_bars,
    "pandas": lambda path: read_with_pandas(path, "c"),
    "pandas, Arrow engine": lambda path: read_with_pandas(path, "pyarrow"),
}


def measure(reader: str, path: Path) -> tuple[float, float, float, int]:
    """Return seconds, processor seconds, peak megabytes and a checksum of the bars."""
    started, processor = time.perf_counter(), time.process_time()
    bars = READERS[reader](path)
    seconds, processor = time.perf_counter() - started, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, processor, megabytes, int(pd.util.hash_pandas_object(bars.round(6)).sum())


def main(n_bars: int) -> None:
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder, "DAT_ASCII_EURUSD_M1.csv")
        pool.submit(write_histdata, path, n_bars).result()
        print(f"{n_bars:,} bars, {path.stat().st_size / 1e6:.0f} MB; best of {REPEATS}")
        checksums = set()
        for reader in READERS:
            runs = [pool.submit(measure, reader, path).result() for _ in range(REPEATS)]
            seconds, processor, megabytes, checksum = min(runs)
            checksums.add(checksum)
            print(f"{reader:<22}{seconds:6.2f} s{processor:6.2f} s of processor{megabytes:6.0f} MB")
    if len(checksums) > 1:
        sys.exit("The readers disagree.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else N_BARS)
