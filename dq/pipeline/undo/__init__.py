"""Taking things back: a date, a key, or a person's records."""
