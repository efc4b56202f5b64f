"""Read the user's tables: Parquet, and CSV as people and spreadsheets save it."""

from invsobol.study.reading.names import match_columns
from invsobol.study.reading.runs import read_runs, split_columns
from invsobol.study.reading.tables import read_batches, read_header, read_table

__all__ = ["match_columns", "read_batches", "read_header", "read_runs", "read_table", "split_columns"]
