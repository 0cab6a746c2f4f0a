// As known.c, with Rust's default allocator.
use std::hint::black_box;

#[inline(never)]
fn churn(size: usize, count: usize) {
    for _ in 0..count {
        black_box(String::with_capacity(size));
    }
}

#[inline(never)]
fn keep(size: usize, count: usize) {
    for _ in 0..count {
        black_box(vec![0u8; size].leak());
    }
}

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Aligned(#[allow(dead_code)] [u8; 32]);

#[inline(never)]
fn large(size: usize, count: usize) {
    for _ in 0..count {
        black_box(vec![Aligned([1; 32]); size / 32].leak());
    }
}

// Each node is the only element of a vector with spare capacity.
struct Node(Vec<Node>);

#[inline(never)]
fn spike(size: usize, count: usize) {
    let mut list = Node(Vec::new());
    for _ in 0..count {
        let mut block = Vec::with_capacity(size / size_of::<Node>());
        block.push(list);
        list = black_box(Node(block));
    }
    while let Some(next) = list.0.pop() {
        list = next;
    }
}

fn main() {
    let numbers: Vec<usize> = std::env::args().skip(1).map(|n| n.parse().unwrap()).collect();
    for (site, plan) in [churn, keep, large, spike].iter().zip(numbers.chunks(2)) {
        site(plan[0], plan[1]);
    }
}
