"""Changes to objects that stay. Each module has an `EDITOR`, which `jobs` lists."""
