"""The pages that bring several features together: the overview, a front page and a parameter."""
