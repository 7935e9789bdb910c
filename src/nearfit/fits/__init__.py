"""The fits that users hold: models, with their inputs and results in the user's own terms."""
