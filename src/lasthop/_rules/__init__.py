"""The decisions of the write gate, the limits and `fit`, as functions of plain data. No I/O."""
