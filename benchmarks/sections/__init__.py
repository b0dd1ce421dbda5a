"""Each section measures one kind of work and yields the rows of a table."""
