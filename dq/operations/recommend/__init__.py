"""Learns from data what it is like, and proposes rules and a project for it."""

from dq.operations.recommend.new_project import project_from

__all__ = ["project_from"]
