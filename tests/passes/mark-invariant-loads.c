// No store goes through b, so its loads may move. The guard will check that.
void f(long n, float *a, const float *b) {
    for (long i = 0; i < n; i++) a[i] /= b[0];
}

/* LISTINGS
; after forward-stores
region at mark-invariant-loads.c:3:5 in f
  parameter n: i64
  parameter b: ptr {roots=['%b']}
  parameter a: ptr {roots=['%a']}
body:
  i: i64 = 0
  loop {location=mark-invariant-loads.c:3:5}
  while slt(i, n)
    i.1: float = load.float(b) {align=4, tag=!22}
    i1: float = load.float(ptradd.ptr(a, mul(i, 4))) {align=4, tag=!22}
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!22} = fdiv(i1, i.1)
    i: i64 = add(i, 1) {promise=nsw|nuw}

; after mark-invariant-loads
region at mark-invariant-loads.c:3:5 in f
  parameter n: i64
  parameter b: ptr {roots=['%b']}
  parameter a: ptr {roots=['%a']}
body:
  i: i64 = 0
  loop {location=mark-invariant-loads.c:3:5}
  while slt(i, n)
    touch {address=b, bytes=4, tag=!22}
    i.1: float = load.float(b) {align=4, tag=!22, invariant}
    i1: float = load.float(ptradd.ptr(a, mul(i, 4))) {align=4, tag=!22}
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!22} = fdiv(i1, i.1)
    i: i64 = add(i, 1) {promise=nsw|nuw}

*/
