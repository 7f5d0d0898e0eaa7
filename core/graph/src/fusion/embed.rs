//! Restates one kernel in the dimensions of another, through whatever views lie between them.

use std::cmp::Reverse;

use gemcut_runtime::Dims;

use super::kernel::{Access, Dim, Kernel};

/// Two kernels with the same dimensions.
pub(super) struct Pair {
    pub host: Kernel,
    pub guest: Kernel,
    /// Whether each of the guest's indices comes once, or if it has no rows, once for each of the host's.
    pub is_exact: bool,
}

/// The host's access numbered `seen` and the guest's numbered `own` are of one buffer. Each index of the host gets the
/// guest's index that has the same element. The host's dimensions are split where they cross several of the guest's.
pub(super) fn embed(host: &Kernel, seen: usize, guest: &Kernel, own: usize) -> Option<Pair> {
    let mut guest = in_memory_order(guest, own)?;
    let own = guest.accesses().nth(own)?.clone();
    let mut host = host.clone();
    let start = host.accesses().nth(seen)?.offset - own.offset;
    if !(0..guest.count() as isize).contains(&start) {
        return None;
    }
    let origin =
        Dims::from_iter(guest.dims.iter().zip(&own.strides).map(|(dim, stride)| start / stride % dim.size as isize));
    // For each of the host's dimensions, the guest's that it moves along and by how much.
    let mut moves = Dims::<Option<(usize, isize)>>::new();
    let mut last = origin.clone();
    while let Some(&Dim { size, .. }) = host.dims.get(moves.len()) {
        let stride = host.accesses().nth(seen)?.strides[moves.len()];
        let Some(along) = own.strides.iter().position(|&own| own <= stride) else {
            moves.push(None);
            continue;
        };
        let (step, room) = (exact_quotient(stride, own.strides[along])?, guest.dims[along].size as isize);
        if (size as isize - 1) * step < room {
            last[along] += (size as isize - 1) * step;
            moves.push(Some((along, step)));
        } else {
            let inner = exact_quotient(room, step).filter(|&inner| inner > 1)?;
            exact_quotient(size as isize, inner)?;
            host.split(moves.len(), inner as usize);
        }
    }
    // A carry from one dimension into the next is no stride.
    if last.iter().zip(&guest.dims).any(|(&last, dim)| last >= dim.size as isize) {
        return None;
    }
    let is_exact = is_exact(&host, &guest, &moves, host.accesses().nth(seen)?);
    for access in guest.accesses_mut() {
        access.offset += origin.iter().zip(&access.strides).map(|(index, stride)| index * stride).sum::<isize>();
        access.strides = moves.iter().map(|own| own.map_or(0, |(along, step)| step * access.strides[along])).collect();
    }
    guest.dims = host.dims.clone();
    Some(Pair { host, guest, is_exact })
}

fn exact_quotient(a: isize, b: isize) -> Option<isize> {
    (a % b == 0).then_some(a / b)
}

/// The elements that the moving dimensions reach, if they leave no gap and reach none twice.
fn dense_count(dims: &[Dim], access: &Access) -> Option<usize> {
    let mut moving =
        Dims::from_iter(access.strides.iter().zip(dims).filter(|dim| *dim.0 != 0).map(|dim| (*dim.0, dim.1.size)));
    moving.sort_unstable();
    moving.into_iter().try_fold(1, |count, (stride, size)| (stride == count as isize).then_some(count * size))
}

/// With its dimensions nested as in the access numbered `own`, if that has an element for each index and no gap.
fn in_memory_order(kernel: &Kernel, own: usize) -> Option<Kernel> {
    let access =
        kernel.accesses().nth(own).filter(|access| dense_count(&kernel.dims, access) == Some(kernel.count()))?;
    let mut order = Dims::from_iter(0..kernel.dims.len());
    order.sort_unstable_by_key(|&dim| Reverse(access.strides[dim]));
    let mut sorted = Kernel { dims: order.iter().map(|&dim| kernel.dims[dim]).collect(), ..kernel.clone() };
    sorted.accesses_mut().for_each(|access| access.strides = order.iter().map(|&dim| access.strides[dim]).collect());
    sorted.coalesce();
    Some(sorted)
}

fn is_exact(host: &Kernel, guest: &Kernel, moves: &[Option<(usize, isize)>], seen: &Access) -> bool {
    let mut pairs = host.dims.iter().zip(moves);
    let rows_agree = match guest.has_rows() {
        true => pairs.all(|(dim, own)| own.is_some_and(|(along, _)| guest.dims[along].is_reduced == dim.is_reduced)),
        false => moves.iter().all(Option::is_some) || pairs.all(|(dim, own)| own.is_none() == dim.is_reduced),
    };
    rows_agree && dense_count(&host.dims, seen) == Some(guest.count())
}
