"""Keeps a person's records out of the lake. Start at `matching.py`, which tells them."""
