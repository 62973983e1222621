"""`sweeper scan`: packaged rules that list what looks abandoned."""
