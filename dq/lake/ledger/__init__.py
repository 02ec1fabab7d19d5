"""What is recorded beside the tables: attempts, and people's decisions."""
