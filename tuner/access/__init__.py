"""Who may do what: tokens, signing in and browser sessions."""
