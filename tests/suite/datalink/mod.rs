//! DataLink, by hand and through the clients that networks run.
