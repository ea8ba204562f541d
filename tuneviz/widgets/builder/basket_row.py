"""A basket with a file for each asset."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets

from tuneviz.widgets.components.parts import (
    as_label,
    button,
    make,
    on_edit,
    plain,
    replace_children,
    row,
    show_if,
)
from tuneviz.widgets.state.draft import Draft


def basket_files(data: Any) -> dict[str, str]:
    """Return each symbol's file, or nothing unless the data is a basket of files."""
    if isinstance(data, Mapping) and all(isinstance(v, str | os.PathLike) for v in data.values()):
        return {symbol: os.fspath(file) for symbol, file in data.items()}
    return {}


class BasketRow(ipywidgets.Box):
    """A list of the files that can join the basket, and a button that removes each asset."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._showing = draft, False
        self._files: list[str] = []
        self._symbols: list[str] = []
        self._adder = make(ipywidgets.Dropdown, "tv-format", description="Add an asset")
        self._chips = row()
        super().__init__([self._adder, self._chips], **plain(ipywidgets.Box, "tv-row"))
        on_edit(self._adder, self._add)

    def show(self, files: list[str]) -> None:
        """Offer these files."""
        self._files, self._showing = files, True
        try:
            others = [file for file in files if file not in self._held().values()]
            prompt = "Choose its file…" if others else "Upload its file first"
            self._adder.options = [(prompt, ""), *zip(others, others, strict=True)]
            self._adder.value = ""
        finally:
            self._showing = False
        if (symbols := list(basket_files(self._draft.data))) != self._symbols:
            self._symbols = symbols
            replace_children(self._chips, *map(self._chip, symbols))
        show_if(symbols, self._chips)

    def add(self, file: str) -> None:
        """Put the file's asset in the basket, under the file's name."""
        held, symbol = self._held(), _symbol(file)
        self._hold(held | {file if symbol in held else symbol: file})

    def _chip(self, symbol: str) -> ipywidgets.Button:
        remove, tip = partial(self._remove, symbol), f"Take {symbol} out of the basket"
        return button(f"{as_label(str(symbol))} ✕", remove, "tv-chip", tooltip=tip)

    def _held(self) -> dict[str, str]:
        """One file that was chosen by itself is the basket's first asset."""
        data = self._draft.data
        is_one_file = isinstance(data, str) and data in self._files
        if is_one_file and "symbols" not in self._draft.values["reading"]:
            return {_symbol(data): data}
        return basket_files(data)

    def _add(self) -> None:
        if self._adder.value and not self._showing:
            self.add(self._adder.value)

    def _remove(self, symbol: str) -> None:
        self._hold({each: file for each, file in self._held().items() if each != symbol})

    def _hold(self, files: dict[str, str]) -> None:
        self._draft.set_data(files if len(files) > 1 else next(iter(files.values())))


def _symbol(file: str) -> str:
    return Path(file.removesuffix(".gz")).stem
