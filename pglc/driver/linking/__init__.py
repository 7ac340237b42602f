"""The link's own work: loops that call functions of other files."""
