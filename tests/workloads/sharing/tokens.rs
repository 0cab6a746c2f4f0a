// Each line that says KEPT is in a function that runs, and each that says HIDDEN is not.
use std::hint::black_box;

const TOKEN: &str = "HIDDEN constant";

struct Cart<'a>(&'a str);

impl<'a> Cart<'a> {
    #[inline(never)]
    fn total<T: Copy>(&'a self, _: T) -> [u64; 1] {
        let mut sum = black_box(r#"KEPT " }"#).len() as u64 + '}' as u64;
        for i in 0..100_000_000 {
            sum = black_box(sum + i % 2);
        }
        [sum + self.0.len() as u64] // KEPT last
    }
    const KEY: &'static str = "HIDDEN after a method";
}

fn main() {
    black_box((Cart(TOKEN).total(1), Cart::KEY));
}
