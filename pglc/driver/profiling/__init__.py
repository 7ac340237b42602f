"""Running or tracing a program to get its execution graph and its profile."""
