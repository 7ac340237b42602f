"""Tasks for a recursive function: checked copies of it, and the calls that lead into them."""
