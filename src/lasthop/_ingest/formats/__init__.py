"""One module for each format that holds runs. Each gives a `TraceSpan`, a `Transcript` or a `Broken`."""
