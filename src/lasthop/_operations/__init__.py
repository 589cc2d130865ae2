"""What can be looked up and done in a store. The CLI, the routes and the public functions all call these."""
