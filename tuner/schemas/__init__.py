"""The API's models. Pages and the command line render these same shapes."""
