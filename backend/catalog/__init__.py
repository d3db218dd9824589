"""Files to arms, and arms' features to a matrix."""
