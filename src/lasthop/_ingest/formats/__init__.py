"""One module for each format that holds spans. Each gives a `TraceSpan` or a `Broken`."""
