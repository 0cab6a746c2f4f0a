"""A package, so that its modules can have the names of those that they mend."""
