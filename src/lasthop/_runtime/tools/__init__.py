"""Tools: their declaration, the boundary around their results, and the gate before their writes."""
