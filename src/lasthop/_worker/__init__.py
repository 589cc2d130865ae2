"""`lasthop worker`: runs autonomous agents. This package alone imports DBOS."""
