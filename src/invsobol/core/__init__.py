"""Arrays in, arrays out. Nothing here checks input, knows a column name or touches a file."""
