"""Typed settings, the distributions that search them, and the space that joins the two."""
