"""Ray Tune: running its schedulers and searchers for a study, and a trainable for its users."""
