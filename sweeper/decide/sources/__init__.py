"""Sources of deadlines. Each module has a `SOURCE`, which `pipelines` lists."""
