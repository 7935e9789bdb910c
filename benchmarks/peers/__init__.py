"""One adapter per peer: the call that does the same job as ours."""
