"""What is known of a tool apart from any call: its options, and how its results are judged and stored."""
