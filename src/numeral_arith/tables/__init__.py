"""Tables as people have them: delimited text, JSON, Parquet, xlsx, and those of pandas and `datasets`."""
