"""The SDKs' own tests, for all but Rust and Python, whose tests cargo and pytest find by themselves."""
