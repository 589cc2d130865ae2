"""One module for each HTTP library or client that is patched."""
