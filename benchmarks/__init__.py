"""Lasthop's costs beside a peer's and a floor's. docs/benchmarks.md has the method and the figures."""
