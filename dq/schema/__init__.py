"""A dataset's schema versions, and which changes between them are compatible."""
