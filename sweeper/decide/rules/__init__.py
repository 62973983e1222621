"""Which objects a rule matches. `sources.rules` turns a match into a deadline, and `scan` into a finding."""
