"""What runs inside the user's process. docs/architecture.md follows a write and a model request through it."""
