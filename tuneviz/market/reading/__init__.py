"""Read price bars from the files and tables that traders have."""

from tuneviz.market.reading.bars import read_bars
from tuneviz.market.reading.description import describe_bars

__all__ = ["describe_bars", "read_bars"]
