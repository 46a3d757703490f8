"""Runs the project's commands in this process."""

from affect_export.cli import main


def export(*args):
    """The exit status of `affect-export`."""
    return main([str(arg) for arg in args])
