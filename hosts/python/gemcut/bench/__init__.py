"""`python -m gemcut.bench`: the work of `gemcut bench`, timed beside its peers. Nothing here is for importing."""
