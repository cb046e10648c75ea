"""What many outcomes say of each one of them: factor scores, and the few series that its own model should hold."""
