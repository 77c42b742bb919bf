use std::hint::black_box;

#[inline(never)]
fn step(op: u8, x: u64) -> u64 {
    match op % 5 {
        0 => x.wrapping_add(7),
        1 => x ^ 0x55,
        2 => x.rotate_left(3),
        3 => x.wrapping_mul(3),
        _ => x >> 1 | 1,
    }
}

fn main() {
    let amount: u64 = include_str!("../amount").trim().parse().unwrap();
    let program = black_box([0u8, 1, 2, 3, 4, 2, 1, 3]);
    let mut x = 1;
    for _ in 0..amount * 40_000 {
        for op in program {
            x = step(op, x);
        }
    }
    black_box(x);
}
