"""Sizes are rounded up, so that a search over shapes shares a few compiled programs.

The spare inputs are masked. The spare units start with no weights in or out, so they get no
gradient and stay silent. Saved weights are laid out by these rules: changing one needs a migration.
"""


def padded_width(width: int) -> int:
    step = 32 if width <= 128 else 64
    return -(-width // step) * step


def padded_window(time_dim: int) -> int:
    """Return 14, 30, 62, ...: with the account's two inputs, a power of two."""
    return max(1 << (time_dim + 1).bit_length(), 16) - 2
