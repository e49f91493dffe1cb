"""How short-term metrics convert into long-term ones."""
