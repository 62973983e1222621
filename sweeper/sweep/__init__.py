"""The pass: gather, decide, and write through one gate."""
