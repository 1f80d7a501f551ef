//! Seeded choices that need no state, so that every process makes the same ones.

/// A number from 0 up to 1, fixed by `seed` and `item`. This is SplitMix64's mixer.
#[inline]
pub fn chance(seed: u64, item: u64) -> f64 {
    let mut bits = seed.wrapping_add(item.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ bits >> 31) >> 11) as f64 / (1_u64 << 53) as f64
}
