//! Cofferdam's connectors for PostgreSQL and MySQL.
