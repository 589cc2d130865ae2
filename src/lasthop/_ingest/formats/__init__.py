"""One module for each format that holds runs. Each gives a `TraceSpan` or a `Transcript`, or a `Broken` in its place."""
