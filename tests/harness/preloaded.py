"""What the process behind `forked` loads once, so that its forks need not."""

import gc

import sweeper.cel.compiler
import sweeper.cli.sweep_cluster
import sweeper.model.documents
import tests.harness.forked  # noqa: F401

sweeper.model.documents.parse("loads: the YAML library")
sweeper.cel.syntax.parse("builds + the + parser")
gc.freeze()  # A collection in a fork would copy all these pages.
