"""Delta tables, whose log dq reads and commits to itself."""
