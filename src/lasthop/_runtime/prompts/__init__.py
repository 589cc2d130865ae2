"""What Lasthop puts into a prompt: `fit`, pins and briefings."""
