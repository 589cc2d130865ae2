"""The two databases behind one interface, and where a store is. It knows no table."""
