"""The notebook app: forms that build an experiment, and a dashboard that follows a study."""
