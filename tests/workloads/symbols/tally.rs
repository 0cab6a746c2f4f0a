//! Generic and inlined code, beside the standard library's.
use std::collections::BTreeMap;

struct Tally<T>(BTreeMap<T, usize>);

impl<T: Ord> Tally<T> {
    #[inline(never)]
    fn add(&mut self, item: T) {
        *self.0.entry(item).or_default() += 1;
    }
}

fn main() {
    let mut tally = Tally(BTreeMap::new());
    std::env::args().for_each(|word| tally.add(word.len()));
    println!("{:?}", tally.0);
}
