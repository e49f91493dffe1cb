"""What commands share: their options, their way to the server, and printing."""
