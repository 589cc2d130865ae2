"""Gets records from the caller's thread into the store, in the background and through outages."""
