//! The two ways to make one kernel of an earlier and a later.

use gemcut_runtime::DType;

use super::embed::{Pair, embed};
use super::kernel::{Access, Kernel};

/// The numbers of each two accesses, one of each kernel, that are of the same buffer.
fn shared<'a>(host: &'a Kernel, guest: &'a Kernel) -> impl Iterator<Item = (usize, usize)> + 'a {
    host.accesses().enumerate().filter(|seen| seen.1.buffer.is_some()).flat_map(|(seen, access)| {
        guest.accesses().enumerate().filter(|own| own.1.buffer == access.buffer).map(move |own| (seen, own.0))
    })
}

fn joined(earlier: &Kernel, later: &Kernel, is_wanted: impl Fn(usize) -> bool) -> Kernel {
    let mut both = Kernel::new(later.dims.clone(), DType::F32);
    let (nodes, accesses): (Vec<_>, Vec<_>) = earlier.stores.iter().cloned().unzip();
    both.stores = both.absorb(earlier, &nodes, &[]).into_iter().zip(accesses).collect();
    let known = both.stores.clone();
    both.stores.retain(|store| store.1.buffer.is_some_and(&is_wanted));
    both.absorb_stores(later, &known);
    // Again, without the nodes that no store needs any longer.
    let mut kernel = Kernel::new(later.dims.clone(), DType::F32);
    kernel.absorb_stores(&both, &[]);
    kernel.parts = [&earlier.parts[..], &later.parts].concat();
    kernel.coalesce();
    kernel
}

/// A kernel that does the work of both, and keeps those stores of the earlier that are wanted.
pub(crate) fn merge(earlier: &Kernel, later: &Kernel, is_wanted: impl Fn(usize) -> bool) -> Option<Kernel> {
    let attempt = |earlier: &Kernel, later: &Kernel| {
        // A thread can take only what it computed itself.
        let is_at_hand =
            |load: &Access| earlier.stores.iter().all(|store| store.1.buffer != load.buffer || store.1 == *load);
        later.loads().all(is_at_hand).then(|| joined(earlier, later, &is_wanted))
    };
    let [host, guest] = if earlier.has_rows() { [earlier, later] } else { [later, earlier] };
    let embedded = shared(host, guest).filter_map(|(seen, own)| embed(host, seen, guest, own));
    let mut pairs = embedded.filter(|pair| pair.is_exact).map(|Pair { host, guest, .. }| match earlier.has_rows() {
        true => [host, guest],
        false => [guest, host],
    });
    (earlier.dims == later.dims)
        .then(|| attempt(earlier, later))
        .flatten()
        .or_else(|| pairs.find_map(|[earlier, later]| attempt(&earlier, &later)))
}

/// The later kernel, with one of its loads replaced by the arithmetic behind it, if that reads no more than it saves.
pub(crate) fn inline(earlier: &Kernel, later: &Kernel, is_only_reader: impl Fn(usize) -> bool) -> Option<Kernel> {
    let [(_, store)] = &earlier.stores[..] else { return None };
    let whole = earlier.loads().filter(|load| load.buffer.is_some() && !load.strides.contains(&0));
    let saved = store.dtype.size() * if store.buffer.is_some_and(is_only_reader) { 2 } else { 1 };
    if earlier.has_rows() || !earlier.is_cheap() || whole.map(|load| load.dtype.size()).sum::<usize>() > saved {
        return None;
    }
    let seen = later.accesses().position(|load| load.buffer == store.buffer)?;
    let Pair { host, guest, .. } = embed(later, seen, earlier, 0)?;
    Some(joined(&guest, &host, |_| false))
}
