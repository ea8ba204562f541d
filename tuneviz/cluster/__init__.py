"""The detached driver, and everything that touches Ray."""
