"""Forward models that ship with the package."""
