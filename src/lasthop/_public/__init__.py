"""The functions and classes that `lasthop` exports for runs, sessions and agents."""
