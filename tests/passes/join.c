// Two sequential loops that share nothing become tasks.
unsigned f(long n) {
    unsigned x = 1, y = 2;
    for (long i = 0; i < n; i++) x = x * x + 1;
    for (long i = 0; i < n; i++) y = y * y + 3;
    return x ^ y;
}

/* LISTINGS
; after join: cpu plain
region at join.c:4:5 in f
  parameter n: i64
  result x.1: i32
  result y.1: i32
body:
  results: ptr = local {bytes=16}
  task: index = parallel {count=2, cycles=fmul(uitofp.double(add(smax(n, 0), smax(n, 0))), 4.000007:double)}
    if eq(task, 1)
      y: i32 = 2:i32
      for i in 0 .. n {location=join.c:5:5}
        y: i32 = add(mul(y, y), 3:i32)
      y.1: i32 = y
      store ptradd.ptr(results, 8) {align=4} = y.1
    else
      if eq(task, 0)
        x: i32 = 1:i32
        for i.1 in 0 .. n {location=join.c:4:5}
          x: i32 = add(mul(x, x), 1:i32)
        x.1: i32 = x
        store results {align=4} = x.1
  x.1: i32 = load.i32(results) {align=4}
  y.1: i32 = load.i32(ptradd.ptr(results, 8)) {align=4}

*/
