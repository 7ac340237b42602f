"""What is known of a program across its files."""
