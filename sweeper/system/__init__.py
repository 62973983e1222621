"""The machine that the sweeper runs on: its clock, files and processes, and HTTP to anything but the API server."""
