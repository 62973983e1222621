"""What release 0.1.0 stored and offered, and the tests that all of it keeps working. Never edit the recorded files."""
