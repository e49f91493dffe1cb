"""Programs, their parameters, and the periods that serve them."""
