"""A longer step shows itself in a terminal or under a cell, and nowhere else."""

import io
import sys

import nbformat
from nbclient import NotebookClient

from tuneviz.spinner import spinner


def test_it_is_silent_in_a_pipe(capsys):
    with spinner("Working"):
        pass
    assert capsys.readouterr() == ("", "")


def test_it_shows_in_a_terminal(monkeypatch):
    (terminal := io.StringIO()).isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with spinner("Working"):
        pass
    assert "Working" in terminal.getvalue()


def test_it_shows_under_a_cell_and_clears_after_an_error():
    shown = []

    class Client(NotebookClient):
        def process_message(self, message, *others):
            if "display_data" in message["msg_type"]:
                shown.append(message["content"]["data"]["text/plain"])
            return super().process_message(message, *others)

    cell = "from tuneviz.spinner import spinner\nwith spinner('Working'): 1 / 0"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    Client(notebook, allow_errors=True).execute()
    assert shown == ["Working…", ""]
