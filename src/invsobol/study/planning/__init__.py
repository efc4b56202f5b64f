"""Before any job starts: check the config, and name every step by what it depends on."""
