// Crashes below frames that hold strings, slices, tuples and enums.
#![allow(dead_code)]

enum Shape {
    Empty,
    Circle(f64),
    Box { width: u16, height: i8 },
}

struct Point {
    x: i32,
    y: i64,
}

#[inline(never)]
fn keep<T>(item: &T) {
    unsafe { std::ptr::read_volatile(&item) };
}

#[inline(never)]
fn fault(place: usize, what: u32) -> u32 {
    unsafe { std::ptr::write_volatile(place as *mut u32, what) };
    what + 1
}

#[inline(never)]
fn borrow(text: &str, numbers: &[i32], count: usize) -> u32 {
    let result = fault(count * 8, 5);
    keep(&text);
    keep(&numbers);
    result + count as u32
}

fn main() {
    let count = std::env::args().count();
    let owned = String::from("owned text");
    let list = vec![10, 20, 30];
    let shapes = [
        Shape::Empty,
        Shape::Circle(1.5),
        Shape::Box {
            width: 3,
            height: -4,
        },
    ];
    let pair = (true, Point { x: -1, y: 1 << 40 });
    let maybe = Some(9u8);
    keep(&owned);
    keep(&shapes);
    keep(&pair);
    keep(&maybe);
    let result = borrow("borrowed", &list[1..], count);
    keep(&list);
    keep(&result);
}
