// A pointer that is chosen in each iteration becomes an offset from one base.
void f(long n, float *a, const float *b, const char *skip) {
    for (long i = 0; i < n; i++) {
        a[i] = *b;
        b += skip[i];
    }
}

/* LISTINGS
; after count-loops
region at fix-bases.c:3:5 in f
  parameter b: ptr {roots=['%b']}
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  parameter skip: ptr {roots=['%skip']}
body:
  b.1: ptr = b
  for i in 0 .. n {location=fix-bases.c:3:5}
    touch {address=b.1, bytes=4, tag=!22}
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!22} = load.float(b.1) {align=4, tag=!22, invariant}
    touch {address=ptradd.ptr(skip, i), bytes=1, tag=}
    b.1: ptr = ptradd.ptr(b.1, mul(sext.i64(load.i8(ptradd.ptr(skip, i)) {align=1, tag=, invariant}), 4))

; after fix-bases
region at fix-bases.c:3:5 in f
  parameter b: ptr {roots=['%b']}
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  parameter skip: ptr {roots=['%skip']}
body:
  b.1: i64 = 0
  for i in 0 .. n {location=fix-bases.c:3:5}
    touch {address=ptradd.ptr(b, mul(b.1, 4)), bytes=4, tag=!22}
    store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!22} = load.float(ptradd.ptr(b, mul(b.1, 4))) {align=4, tag=!22, invariant}
    touch {address=ptradd.ptr(skip, i), bytes=1, tag=}
    b.1: i64 = add(sext.i64(load.i8(ptradd.ptr(skip, i)) {align=1, tag=, invariant}), b.1)

*/
