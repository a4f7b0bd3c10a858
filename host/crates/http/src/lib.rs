//! Cofferdam's transforms that call HTTP services.
