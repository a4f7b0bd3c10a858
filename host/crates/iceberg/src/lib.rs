//! Cofferdam's connector for Apache Iceberg.
