"""The console. Its pages are rendered on the server, and work without scripts."""
