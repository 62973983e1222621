"""Objects, config and time go in; verdicts come out. No I/O and no clock."""
