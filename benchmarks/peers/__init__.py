"""Finding, installing and running the peers, each in a process of its own."""
