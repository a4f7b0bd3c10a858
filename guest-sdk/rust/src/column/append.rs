//! Appending to a writer's buffers.
//!
//! A `Vec` that grows in place gives its address away, and so its writer must stay in linear memory, where each row
//! loads and stores it. Here it grows by value, and the writer can stay in registers.

use std::mem;

#[cold]
#[inline(never)]
fn grown<T>(mut items: Vec<T>, more: usize) -> Vec<T> {
    items.reserve(more);
    items
}

#[inline(always)]
pub fn push<T>(items: &mut Vec<T>, item: T) {
    // With a loop, the compiler knows that there is room afterwards.
    while items.len() == items.capacity() {
        *items = grown(mem::take(items), 1);
    }
    items.push(item);
}

#[inline(always)]
pub fn extend(bytes: &mut Vec<u8>, more: &[u8]) {
    while more.len() > bytes.capacity().wrapping_sub(bytes.len()) {
        *bytes = grown(mem::take(bytes), more.len());
    }
    bytes.extend_from_slice(more);
}
