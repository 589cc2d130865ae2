"""The store of error records, which has tables and connections of its own."""
