"""PostgreSQL and MySQL, against real servers. Most tests run on both."""
