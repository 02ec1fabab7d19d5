"""Rules on a frame or a path, with no project: `dq.evaluate` and the expectations."""
