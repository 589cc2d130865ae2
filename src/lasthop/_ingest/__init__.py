"""OTLP and trace files in, facts out."""
