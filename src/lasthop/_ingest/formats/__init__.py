"""One module for each format that holds spans. Each gives a `Span`, or a `Broken` in its place."""
