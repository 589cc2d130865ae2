"""The server, to mount in your own application, and the three ways to record its errors."""
