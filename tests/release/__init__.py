"""What each release stored and offered, and the tests that all of it keeps working. Never edit the recorded files."""
