"""The feed of what needs attention, and its delivery to each destination."""
