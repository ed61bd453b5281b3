"""The features, one to a folder. The loop and the session know none of them."""
