"""Delimited text, and the headers and totals that sheets have too."""
