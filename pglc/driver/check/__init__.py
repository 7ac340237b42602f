"""`pglc check`: builds a program both ways, runs both, and finds where its time goes."""
