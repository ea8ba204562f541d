"""Networks, learners, and the runner that turns a segment into a result."""
