"""Altair charts of a study. Each is usable alone, and the widgets stream them."""

from tuneviz.views.quick_import import import_jsonschema

import_jsonschema()
