"""What a change feed needs beyond its reader: positions, checks, and unchanged values."""
