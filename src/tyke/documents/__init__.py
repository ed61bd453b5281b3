"""Files in, typed data out: a document's blocks, a table's rows and a search's passages."""
