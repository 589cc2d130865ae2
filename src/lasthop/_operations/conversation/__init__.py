"""A tape as people read it: a tree of agents, their turns and their calls, with nothing in it twice."""
