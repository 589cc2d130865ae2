"""A trace's condensed spans in; the facts that a live run would have recorded out."""
