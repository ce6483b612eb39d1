//! Calls `work` with 0 to 5. It returns 100 more than an even number, and panics at an odd one.

#[inline(never)]
fn work(number: u64) -> u64 {
    let name = "x".repeat(40);
    assert!(number % 2 == 0, "odd");
    number + 60 + name.len() as u64
}

#[inline(never)]
fn guard(number: u64) -> u64 {
    std::panic::catch_unwind(|| work(number)).unwrap_or(200 + number)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for number in 0..5 + std::env::args().count() as u64 {
        println!("{}", guard(number));
    }
}
