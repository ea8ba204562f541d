"""The names of the user's features. It is apart from the rest so as to need no pandas."""

from collections.abc import Mapping
from typing import Any

from tuneviz.errors import TunevizError


def named_features(features: Any) -> dict[str, Any]:
    if isinstance(features, Mapping):
        return dict(features)
    listed = [features] if isinstance(features, str) or callable(features) else list(features)
    names = [getattr(getattr(each, "func", each), "__name__", str(each)) for each in listed]
    if len(set(names)) < len(names):
        raise TunevizError(f"Two features share a name in {names}; pass a dict that names each.")
    return dict(zip(names, listed, strict=True))
