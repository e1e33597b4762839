//! Ends trials from another thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::sandbox::launch::Stopper;

/// Ends every launch that was given it or one of its clones, now and later.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cancelled: bool,
    launches: Vec<Weak<Stopper>>,
}

impl Cancel {
    pub fn cancel(&self) {
        let mut state = self.state();
        state.is_cancelled = true;
        state.launches.drain(..).filter_map(|launch| launch.upgrade()).for_each(|launch| launch.stop());
    }

    pub fn is_cancelled(&self) -> bool {
        self.state().is_cancelled
    }

    /// Covers the launch for as long as the caller keeps `stopper`.
    pub(super) fn cover(&self, stopper: &Arc<Stopper>) {
        let mut state = self.state();
        if state.is_cancelled {
            stopper.stop();
        }
        state.launches.retain(|launch| launch.strong_count() > 0);
        state.launches.push(Arc::downgrade(stopper));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Cancel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Cancel").field(&self.is_cancelled()).finish()
    }
}
