"""What an attempt can judge: a dataset's date, an Iceberg branch or a table at rest."""
