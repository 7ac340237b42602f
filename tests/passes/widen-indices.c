// 32-bit index arithmetic becomes a 64-bit polynomial.
void f(int n, float *a) {
    for (int i = 0; i < n; i++) a[2 * i + 1] /= 3;
}

/* LISTINGS
; after fix-bases
region at widen-indices.c:3:5 in f
  parameter n: i32
  parameter a: ptr {roots=['%a']}
body:
  for i in 0 .. sext.i64(n) {location=widen-indices.c:3:5}
    let $0 = ptradd.ptr(a, add(mul(sext.i64(shl(trunc.i32(i) {promise=nsw}, 1:i32) {promise=nsw|nuw}), 4), 4))
    store $0 {align=4, tag=!24} = fdiv(load.float($0) {align=4, tag=!24}, 3.0:float)

; after widen-indices
region at widen-indices.c:3:5 in f
  parameter n: i32
  parameter a: ptr {roots=['%a']}
body:
  for i in 0 .. sext.i64(n) {location=widen-indices.c:3:5}
    store ptradd.ptr(a, add(mul(i, 8), 4)) {align=4, tag=!24} = fdiv(load.float(ptradd.ptr(a, add(mul(i, 8), 4))) {align=4, tag=!24}, 3.0:float)

*/
