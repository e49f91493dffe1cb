"""What people and the controller expected, scored against what later data showed."""
