"""One module per group of jobs, each with a run()."""
