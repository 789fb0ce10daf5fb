"""One module per format. Each gives a `Scan`: column names, and blocks of untouched values."""
