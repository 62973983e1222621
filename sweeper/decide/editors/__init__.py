"""Changes to objects that stay. Each module has an `EDITOR`, which `pipelines` lists."""
