"""Statistics that tell an edge from luck."""
