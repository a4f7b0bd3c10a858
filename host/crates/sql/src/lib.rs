//! Cofferdam's SQL, on DataFusion.
