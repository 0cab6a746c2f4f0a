// Of each pair of namesakes, the second works three times as much as the first.
use std::hint::black_box;

macro_rules! spin {
    ($units:expr) => {
        let mut i = 0u64;
        while black_box(i) < $units * 20_000_000 {
            i += 1;
        }
    };
}

#[inline(never)]
fn fill<T>(_: T) {
    spin!(if size_of::<T>() == 1 { 1 } else { 3 });
}

#[inline(never)]
fn call(f: &dyn Fn()) {
    black_box(f)()
}

fn main() {
    fill(black_box(1u8));
    fill(black_box(1u64));
    call(&|| { spin!(1); });
    call(&|| { spin!(3); });
}
