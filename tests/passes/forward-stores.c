// A load of what has just been stored takes the stored value.
static float read(const float *p, float x) { return ((((x * 2 + 1) * x + 2) * x + 3) * x + 4) / 3 * x / 7 + *p; }
void f(long n, float *a, float *b) {
    for (long i = 0; i < n; i++) {
        a[i] = i;
        b[i] = read(&a[i], i);
    }
}

/* LISTINGS
; after raise
region at forward-stores.c:4:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  parameter b: ptr {roots=['%b']}
body:
  i: i64 = 0
  loop {location=forward-stores.c:4:5}
  while slt(i, n)
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!24} = uitofp.float(i)
    i4: float = load.float(ptradd.ptr(a, mul(i, 4))) {align=4, tag=!24}
    store ptradd.ptr(b, mul(i, 4)) {align=4, tag=!24} = fadd(fdiv(fmul(fdiv(fma(fma(fma(fma(uitofp.float(i), 2.0:float, 1.0:float), uitofp.float(i), 2.0:float), uitofp.float(i), 3.0:float), uitofp.float(i), 4.0:float), 3.0:float), uitofp.float(i)), 7.0:float), i4)
    i: i64 = add(i, 1) {promise=nsw|nuw}

; after forward-stores
region at forward-stores.c:4:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  parameter b: ptr {roots=['%b']}
body:
  i: i64 = 0
  loop {location=forward-stores.c:4:5}
  while slt(i, n)
    i4: float = uitofp.float(i)
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!24} = i4
    i4.1: float = i4
    store ptradd.ptr(b, mul(i, 4)) {align=4, tag=!24} = fadd(fdiv(fmul(fdiv(fma(fma(fma(fma(uitofp.float(i), 2.0:float, 1.0:float), uitofp.float(i), 2.0:float), uitofp.float(i), 3.0:float), uitofp.float(i), 4.0:float), 3.0:float), uitofp.float(i)), 7.0:float), i4.1)
    i: i64 = add(i, 1) {promise=nsw|nuw}

*/
