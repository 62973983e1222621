"""Changes to objects that stay. Each module is a `judge.Editor`, listed in `jobs`."""
