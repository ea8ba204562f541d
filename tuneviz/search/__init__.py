"""Search methods: pure deciders from a study's history to its next segments."""
