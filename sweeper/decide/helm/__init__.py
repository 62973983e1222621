"""What an uninstall meets: a release's record, its delete hooks, and what it leaves behind."""
