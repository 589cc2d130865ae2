"""What a model request used, and what that costs."""
