// j only falls from i, so its subscripts stay within row k.
void f(long n, int (*a)[64]) {
    for (long k = 0; k < n; k++) {
        long j = 63;
        while (j > 0 && a[k][j] > 0) j--;
        a[k][j] = 1;
    }
}

/* LISTINGS
; after widen-indices
region at clamp-subscripts.c:3:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
body:
  for k in 0 .. n {location=clamp-subscripts.c:3:5}
    j: i64 = 63
    loop {location=clamp-subscripts.c:5:9}
      again: i1 = 0:i1
      if sgt(j, 0)
        again: i1 = sgt(load.i32(ptradd.ptr(a, add(mul(j, 4), mul(k, 256)))) {align=4, tag=!9}, 0:i32)
        j: i64 = select(sgt(load.i32(ptradd.ptr(a, add(mul(j, 4), mul(k, 256)))) {align=4, tag=!9}, 0:i32), add(j, -1) {promise=nsw}, j)
    while again
    store ptradd.ptr(a, add(mul(j, 4), mul(k, 256))) {align=4, tag=!9} = 1:i32

; after clamp-subscripts
region at clamp-subscripts.c:3:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
body:
  for k in 0 .. n {location=clamp-subscripts.c:3:5}
    j: i64 = 63
    loop {location=clamp-subscripts.c:5:9}
      again: i1 = 0:i1
      if sgt(j, 0)
        again: i1 = sgt(load.i32(ptradd.ptr(a, add(mul(k, 256), mul(smax(smin(j, 63), 1), 4)))) {align=4, tag=!9}, 0:i32)
        j: i64 = select(sgt(load.i32(ptradd.ptr(a, add(mul(k, 256), mul(smax(smin(j, 63), 1), 4)))) {align=4, tag=!9}, 0:i32), add(j, -1) {promise=nsw}, j)
    while again
    store ptradd.ptr(a, add(mul(k, 256), mul(smax(smin(j, 63), 0), 4))) {align=4, tag=!9} = 1:i32

*/
