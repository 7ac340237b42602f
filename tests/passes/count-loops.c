// The bound is read once, and the while loop gets an index.
void f(const long *n, float *a) {
    long i = 0;
    while (i < *n) a[i++] /= 3;
}

/* LISTINGS
; after mark-invariant-loads
region at count-loops.c:4:5 in f
  parameter n: ptr {roots=['%n']}
  parameter a: ptr {roots=['%a']}
body:
  i: i64 = 0
  loop {location=count-loops.c:4:5}
    touch {address=n, bytes=8, tag=!19}
    i.1: i64 = load.i64(n) {align=8, tag=!19, invariant}
  while slt(i, i.1)
    i1: float = load.float(ptradd.ptr(a, mul(i, 4))) {align=4, tag=!25}
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!25} = fdiv(i1, 3.0:float)
    i: i64 = add(i, 1) {promise=nsw|nuw}

; after count-loops
region at count-loops.c:4:5 in f
  parameter n: ptr {roots=['%n']}
  parameter a: ptr {roots=['%a']}
prologue:
  n.1: i64 = 0
  n.1: i64 = load.i64(n) {align=8, tag=!19, invariant}
body:
  for i in 0 .. n.1 {location=count-loops.c:4:5}
    touch {address=n, bytes=8, tag=!19}
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!25} = fdiv(load.float(ptradd.ptr(a, mul(i, 4))) {align=4, tag=!25}, 3.0:float)
  touch {address=n, bytes=8, tag=!19}

*/
