"""What a delete takes along. Guards, backups, explanations and reports all get their answer here."""
