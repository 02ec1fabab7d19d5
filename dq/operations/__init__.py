"""What people on call do between runs: look, explain, repair and waive."""
