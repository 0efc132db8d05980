//! Ways in which stores like this one have failed their users.
