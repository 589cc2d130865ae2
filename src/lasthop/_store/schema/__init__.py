"""The tables, how a store is migrated to them, and what every area of the store builds on."""
