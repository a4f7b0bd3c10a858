"""ReadFromIceberg and WriteToIceberg, against other implementations of Iceberg."""
