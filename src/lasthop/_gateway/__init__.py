"""`lasthop gateway`: holds the runs of programs in any language, with the runtime's own gate and turn reader."""
