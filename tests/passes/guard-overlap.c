// Nothing shows that a and b are apart, so the guard compares their ranges.
void f(long n, float *a, const float *b) {
    for (long i = 0; i < n; i++) a[i] = b[i] / 3;
}

/* LISTINGS
; after delinearise
region at guard-overlap.c:3:5 in f
  parameter n: i64
  parameter b: ptr {roots=['%b']}
  parameter a: ptr {roots=['%a']}
  array %b {base=b, strides=[4]}
  array %a {base=a, strides=[4]}
body:
  for i in 0 .. n {location=guard-overlap.c:3:5}
    touch {address=&%b[i], bytes=4, tag=!22}
    store &%a[i] {align=4, tag=!22} = fdiv(load.float(&%b[i]) {align=4, tag=!22, invariant}, 3.0:float)

; after guard-overlap
region at guard-overlap.c:3:5 in f
  parameter n: i64
  parameter b: ptr {roots=['%b']}
  parameter a: ptr {roots=['%a']}
  array %a {base=a, strides=[4]}
  array %b {base=b, strides=[4]}
guard:
  require that the arrays lie within the address space: sle(select(sge(n, 1), add(mul(sext.i128(add(n, -1)), 4:i128), 3:i128), -1125899906842624:i128), 72057594037927936:i128)
  let $0 = select(sge(n, 1), add(mul(sext.i128(add(n, -1)), 4:i128), 3:i128), -1125899906842624:i128)
  require that `b` and `a` do not overlap: or(slt(add(zext.i128(ptrtoint.i64(b)), $0), add(zext.i128(ptrtoint.i64(a)), select(sge(n, 1), 0:i128, 1125899906842624:i128))), slt(add(zext.i128(ptrtoint.i64(a)), $0), add(zext.i128(ptrtoint.i64(b)), select(sge(n, 1), 0:i128, 1125899906842624:i128))))
body:
  for i in 0 .. n {location=guard-overlap.c:3:5}
    store &%a[i] {align=4, tag=!22} = fdiv(load.float(&%b[i]) {align=4, tag=!22, invariant}, 3.0:float)

*/
