"""What every layer shares: errors, the ledger's records, sources of rows and the executor."""
