"""Price bars: reading them, splitting them by time, and turning them into features."""
