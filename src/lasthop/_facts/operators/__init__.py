"""What concerns the people who operate the agents: who they are, what they are told, and what they note down."""
