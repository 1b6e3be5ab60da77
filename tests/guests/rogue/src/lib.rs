//! Misbehaves in one way for each promise of the sandbox.

mod files;
mod greed;
mod network;
mod plain;
