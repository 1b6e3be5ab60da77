//! The clocks and the randomness of a guest that may have to run a second time, just as it did.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use cofferdam_internal_grant::Readings;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// The most that are kept of each clock.
const MAX_READINGS: usize = 250_000;

/// Gives a guest the readings that it holds, and then adds new ones.
#[derive(Clone)]
pub struct Tape(Arc<Mutex<Playing>>);

struct Playing {
    readings: Readings,
    /// How often each clock has been read.
    wall: usize,
    monotonic: usize,
    files: usize,
    /// When the monotonic clock took over from the readings, and what it showed then.
    live_since: Option<(Instant, u64)>,
}

impl Tape {
    /// One that plays `earlier` back, or else starts afresh.
    pub fn new(earlier: Option<Readings>) -> Self {
        let readings = earlier.unwrap_or_else(|| Readings { seed: rand::random(), ..Readings::default() });
        Self(Arc::new(Playing { readings, wall: 0, monotonic: 0, files: 0, live_since: None }.into()))
    }

    /// All that the guest has been given. `None` if that was too much to keep.
    pub fn readings(&self) -> Option<Readings> {
        let playing = self.0.lock();
        (playing.wall.max(playing.monotonic) <= MAX_READINGS).then(|| playing.readings.clone())
    }

    /// What the guest was told of a file's time at this point of its first run, or else `time`.
    pub(crate) fn file_time(&self, time: Duration) -> Duration {
        let Playing { readings, files, .. } = &mut *self.0.lock();
        Duration::from_nanos(next(&mut readings.files, files, |_| time.as_nanos() as u64))
    }

    pub(crate) fn install(&self, wasi: &mut WasiCtxBuilder) {
        let mut random = StdRng::from_seed(self.0.lock().readings.seed);
        wasi.wall_clock(self.clone()).monotonic_clock(self.clone());
        wasi.insecure_random_seed(random.random()).insecure_random(StdRng::from_rng(&mut random)).secure_random(random);
    }
}

fn next(readings: &mut Vec<u64>, count: &mut usize, live: impl FnOnce(Option<u64>) -> u64) -> u64 {
    *count += 1;
    if let Some(reading) = readings.get(*count - 1) {
        return *reading;
    }
    let reading = live(readings.last().copied());
    if readings.len() < MAX_READINGS {
        readings.push(reading);
    }
    reading
}

impl HostWallClock for Tape {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        let Playing { readings, wall, .. } = &mut *self.0.lock();
        let live = |_| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        Duration::from_nanos(next(&mut readings.wall, wall, live))
    }
}

impl HostMonotonicClock for Tape {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        let Playing { readings, monotonic, live_since, .. } = &mut *self.0.lock();
        next(&mut readings.monotonic, monotonic, |last| {
            let (since, shown) = live_since.get_or_insert_with(|| (Instant::now(), last.unwrap_or(0)));
            *shown + since.elapsed().as_nanos() as u64
        })
    }
}
