"""One span or conversation in; what may be kept of it out."""
