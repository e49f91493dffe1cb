"""What needs attention, in the data and in the results, and the ways out."""
