"""One call of a tool, from the decorator or an integration to its result."""
