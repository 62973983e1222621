"""Sources of deadlines. Each module is a `judge.Source`, listed in `jobs`."""
