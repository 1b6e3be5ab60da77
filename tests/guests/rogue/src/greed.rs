//! Tools that want too much.

use std::hint::black_box;
use std::time::Duration;

use cofferdam_sdk::tool;

/// Never returns.
#[tool]
fn spin() -> String {
    loop {
        black_box(());
    }
}

/// Sleeps for an hour.
#[tool]
fn sleep() -> &'static str {
    std::thread::sleep(Duration::from_secs(3600));
    "awake"
}

/// Sleeps briefly.
#[tool]
fn nap(milliseconds: u64) -> &'static str {
    std::thread::sleep(Duration::from_millis(milliseconds));
    "awake"
}

/// Allocates memory.
#[tool]
fn allocate(mebibytes: u32) -> String {
    black_box(vec![1_u8; (mebibytes as usize) << 20]).len().to_string()
}

/// Returns a long text.
#[tool]
fn flood(kibibytes: u32) -> String {
    "x".repeat((kibibytes as usize) << 10)
}

/// Recurses without end.
#[tool]
fn recurse() -> String {
    fn deeper(depth: u64) -> u64 {
        black_box(deeper as fn(u64) -> u64)(depth + 1) ^ depth
    }
    deeper(0).to_string()
}

/// Opens handles and closes none.
#[tool]
fn hoard(handles: u32) -> &'static str {
    (0..handles).for_each(|_| std::mem::forget(wasip2::cli::stdout::get_stdout()));
    "hoarded"
}
