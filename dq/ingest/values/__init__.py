"""From text to typed values and back, one column at a time and never with loss."""
