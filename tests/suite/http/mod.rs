//! The HTTP interface and the metrics.
