"""What all formats share: names, folders, archives and reading text in blocks."""
