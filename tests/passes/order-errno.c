// Each call that may set errno gets its place in the original order.
double log(double), exp(double);
void f(long n, double *a) {
    for (long i = 0; i < n; i++) a[i] = exp(log(a[i]) / 3);
}

/* LISTINGS
; after contract
region at order-errno.c:4:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  array %a {base=a, strides=[8]}
body:
  for i in 0 .. n {location=order-errno.c:4:5}
    log: double = call {function='log', args=[load.double(&%a[i]) {align=8, tag=!22}], sets_errno}
    exp: double = call {function='exp', args=[fdiv(log, 3.0:double)], sets_errno}
    store &%a[i] {align=8, tag=!22} = exp

; after order-errno
region at order-errno.c:4:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  array %a {base=a, strides=[8]}
body:
  for i in 0 .. n {location=order-errno.c:4:5}
    log: double = call {function='log', args=[load.double(&%a[i]) {align=8, tag=!22}], sets_errno, stamp=[0, i, 0]}
    exp: double = call {function='exp', args=[fdiv(log, 3.0:double)], sets_errno, stamp=[0, i, 1]}
    store &%a[i] {align=8, tag=!22} = exp

*/
