"""Altair charts of a study. Each is usable alone, and the widgets stream them."""
