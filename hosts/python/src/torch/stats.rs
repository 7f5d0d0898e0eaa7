//! How many calls of an overload were served, and why the others were not.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gemcut_aten::Decline;
use once_cell::race::OnceBox;

/// A reason may quote shapes, of which there is no end.
const MAX_REASONS: usize = 63;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// PyTorch raises an error for the call.
    Invalid,
    /// We do not serve it.
    Unsupported,
    /// Our op rejects its arguments. That is stricter than PyTorch, so the call is invalid only if PyTorch raises too.
    Rejected,
    /// The device's rules leave it to PyTorch.
    NotByDefault,
}

#[derive(Clone)]
pub(super) struct Reason {
    pub kind: Kind,
    pub text: Cow<'static, str>,
}

impl From<Decline> for Reason {
    fn from(decline: Decline) -> Self {
        match decline {
            Decline::Invalid(text) => Self { kind: Kind::Invalid, text: text.into() },
            Decline::Unsupported(text) => Self { kind: Kind::Unsupported, text: text.into() },
        }
    }
}

#[derive(Default)]
struct Slot {
    reason: OnceBox<Reason>,
    declined: AtomicU64,
    /// Of those, the calls for which PyTorch then raised an error. It is kept only for [`Kind::Rejected`].
    raised: AtomicU64,
}

/// It takes no lock, which would be most of the cost of declining, and which a forked child might inherit.
pub(super) struct Counts {
    served: AtomicU64,
    /// The last is for every reason that finds no slot.
    slots: [Slot; MAX_REASONS + 1],
}

impl Counts {
    pub(super) fn new() -> Self {
        Self { served: AtomicU64::new(0), slots: std::array::from_fn(|_| Slot::default()) }
    }

    pub(super) fn add_served(&self) {
        self.served.fetch_add(1, Relaxed);
    }

    /// Gives the counter, if any, to which the shim must add one if PyTorch raises an error.
    #[inline]
    pub(super) fn add_declined(&self, reason: Reason) -> Option<&AtomicU64> {
        let claims = |slot: &&Slot| {
            let known = slot.reason.get_or_init(|| Box::new(reason.clone()));
            // Most reasons are constants, whose text need not be read.
            known.kind == reason.kind && (std::ptr::eq::<str>(&*known.text, &*reason.text) || known.text == reason.text)
        };
        let slot = self.slots[..MAX_REASONS].iter().find(claims).unwrap_or(&self.slots[MAX_REASONS]);
        slot.declined.fetch_add(1, Relaxed);
        (reason.kind == Kind::Rejected).then_some(&slot.raised)
    }

    /// The served calls, and the declined ones by their reason, which starts with its kind.
    pub(super) fn read(&self, reset: bool) -> (u64, BTreeMap<String, u64>) {
        let read = |count: &AtomicU64| if reset { count.swap(0, Relaxed) } else { count.load(Relaxed) };
        let mut reasons = BTreeMap::new();
        for slot in &self.slots {
            let declined = read(&slot.declined);
            let raised = read(&slot.raised).min(declined);
            let (kind, text) =
                slot.reason.get().map_or((Kind::Unsupported, "other reasons"), |reason| (reason.kind, &reason.text));
            let label = match kind {
                Kind::Invalid => "invalid",
                Kind::Unsupported | Kind::Rejected => "unsupported",
                Kind::NotByDefault => "not by default",
            };
            for (label, count) in [("invalid", raised), (label, declined - raised)] {
                if count > 0 {
                    *reasons.entry(format!("{label}: {text}")).or_default() += count;
                }
            }
        }
        (read(&self.served), reasons)
    }
}
