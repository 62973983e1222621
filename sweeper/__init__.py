"""Deletes Kubernetes objects whose time is up. The CLI is the interface: every module here is private."""

__version__ = "0.4.0"
