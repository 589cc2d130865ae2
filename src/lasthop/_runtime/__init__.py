"""What runs inside the host: the run scope, the recorder, the HTTP tap and tools."""
