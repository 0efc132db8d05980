//! The real protocol code, on memories that reorder, stop at any step, lose power or rot.

mod cold_writes;
mod damage;
mod kit;
mod leaps;
mod machine;
mod model;
mod power;
mod processes;
mod races;
mod recovery;
mod resize;
