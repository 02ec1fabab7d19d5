"""Rule types, each defined once. They describe work; dq.engine does it."""
